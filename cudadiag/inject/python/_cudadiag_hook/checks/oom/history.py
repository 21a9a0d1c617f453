"""Has PyTorch's pool remember each block's Python stack, for as long as that is cheap enough.

A stack costs a few microseconds, which a loop of small operators feels. So at native speed the
history pauses once the pool is steady, and goes on when the pool asks the driver for more.
"""

from __future__ import annotations

import threading
from inspect import signature, unwrap
from time import monotonic, sleep, time_ns  # bound now, since a test may patch `time`

from ... import tracer
from ...notes import IS_AT_NATIVE_SPEED, attempt
from ...pools import wrap
from .pacing import STEADY, in_background

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_POLL_SECONDS, _GRACE_SECONDS = 0.05, 1
_FOR_ALL_THREADS = "global_record_annotations"
# How many stacks may be taken.
_AT_FIRST, _EACH_SECOND = 100_000, 3_000


class History:
    """`awaited_since` is when stacks stopped being taken until the pool next grew, or 0."""

    def __init__(self, native: Any, cuda: Any) -> None:
        self._native, self._cuda = native, cuda
        self._statistics = unwrap(native._cuda_memoryStats)
        self._options: dict[str, Any] = {"stacks": "python"}
        # Otherwise PyTorch warns when one thread ends what another has started.
        if _FOR_ALL_THREADS in signature(cuda.memory._record_memory_history).parameters:
            self._options[_FOR_ALL_THREADS] = True
        self._lock = threading.RLock()
        self._is_own_call = self._is_on = self._is_the_programs = False
        self.has_holes = False
        self.awaited_since = 0
        wrap(native, "_cuda_record_memory_history", self._record)
        wrap(native, "_cuda_record_memory_history_legacy", self._record)
        wrap(native, "_cuda_isHistoryEnabled", lambda ask: self._is_the_programs and ask())

    def _record(self, record: Any, *arguments: Any, **keywords: Any) -> Any:
        with self._lock:
            if self._is_own_call:
                return unwrap(record)(*arguments, **keywords)  # which leaves the pool off
            if self._is_on:
                attempt(lambda: self._set(None, None), "end its history of PyTorch's memory")
            self._is_the_programs, self.awaited_since = True, 0
            return record(*arguments, **keywords)

    def _set(self, enabled: str | None, context: str | None) -> None:
        with self._lock:
            if self._is_the_programs:
                return
            self._is_own_call = True
            try:
                self._cuda.memory._record_memory_history(enabled, context=context, **self._options)
                self._is_on = enabled is not None
            finally:
                self._is_own_call = False

    def start(self) -> None:
        self._set("state", "state")
        if IS_AT_NATIVE_SPEED and self._is_on:
            in_background(self._pace, "pace the history of PyTorch's memory")

    def _counts(self) -> tuple[int, int]:
        """The blocks that the pool has handed out, and the segments that the driver has."""
        devices = map(self._statistics, range(self._native._cuda_getDeviceCount()))
        blocks = sum(each["allocation"]["all"]["allocated"] for each in devices)
        return blocks, tracer.call("count_allocations")

    def _record_while_growing(self, allowed: float) -> int:
        """Returns how many stacks were taken."""
        taken = steady = 0
        now = self._counts()
        while steady < STEADY and taken < allowed and not self._is_the_programs:
            sleep(_POLL_SECONDS)
            before, now = now, self._counts()
            more = max(now[0] - before[0], 0)  # the program may reset the count
            taken += more
            steady = steady + more if now[1] == before[1] else 0
        return taken

    def _pace(self) -> None:
        started, taken = monotonic(), 0

        def allowed() -> float:
            return _AT_FIRST + _EACH_SECOND * (monotonic() - started) - taken

        while True:
            taken += self._record_while_growing(allowed())
            if self._is_the_programs:
                return
            self.has_holes, self.awaited_since = True, 0
            segments = tracer.call("count_allocations")
            self._set("state", None)
            sleep(max(STEADY - allowed(), 0) / _EACH_SECOND)
            self.awaited_since = time_ns()
            # Turning it off in one step could leave another thread calling a null recorder.
            if not tracer.call("await_allocation", segments, _GRACE_SECONDS):
                self._set(None, None)
                tracer.call("await_allocation", segments, 0)
            self._set("state", "state")
