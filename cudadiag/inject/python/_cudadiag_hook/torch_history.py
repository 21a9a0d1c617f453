"""Has PyTorch's pool remember each block's Python stack, for as long as that is cheap enough.

A stack costs a few microseconds, which a loop of small operators feels. So at native speed the
history pauses once the pool is steady, and goes on when the pool asks the driver for more.
"""

from __future__ import annotations

import _thread
import threading
import time
from inspect import unwrap

from . import tracer
from .notes import IS_AT_NATIVE_SPEED, attempt
from .pools import wrap

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_POLL_SECONDS = 0.05
# All in blocks: how many make a pool steady, and how many stacks may be taken.
_STEADY, _AT_FIRST, _EACH_SECOND = 10_000, 100_000, 3_000


class History:
    """`awaited_since` is when a pause began that the next segment ended, or 0."""

    def __init__(self, native: Any, cuda: Any) -> None:
        self._cuda, self._statistics = cuda, unwrap(native._cuda_memoryStats)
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
                self._cuda.memory._record_memory_history(enabled, context=context, stacks="python")
                self._is_on = enabled is not None
            finally:
                self._is_own_call = False

    def start(self) -> None:
        self._set("state", "state")
        if IS_AT_NATIVE_SPEED and self._is_on:
            devices = range(self._cuda.device_count())
            purpose = "pace the history of PyTorch's memory"
            _thread.start_new_thread(attempt, (lambda: self._pace(devices), purpose))

    def _blocks(self, devices: range) -> int:
        return sum(self._statistics(each)["allocation"]["all"]["allocated"] for each in devices)

    def _record_while_growing(self, devices: range, allowed: float) -> int:
        """Returns how many stacks were taken."""
        taken = steady = 0
        while steady < _STEADY and taken < allowed and not self._is_the_programs:
            blocks, segments = self._blocks(devices), tracer.call("count_allocations")
            time.sleep(_POLL_SECONDS)
            more = max(self._blocks(devices) - blocks, 0)  # the program may reset the count
            taken += more
            steady = steady + more if tracer.call("count_allocations") == segments else 0
        return taken

    def _pace(self, devices: range) -> None:
        import signal

        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        started, taken = time.monotonic(), 0

        def allowed() -> float:
            return _AT_FIRST + _EACH_SECOND * (time.monotonic() - started) - taken

        while True:
            taken += self._record_while_growing(devices, allowed())
            if self._is_the_programs:
                return
            self.has_holes, self.awaited_since = True, 0
            segments = tracer.call("count_allocations")
            # Turning it off altogether could leave another thread calling a null recorder.
            self._set("state", None)
            time.sleep(max(_STEADY - allowed(), 0) / _EACH_SECOND)
            self.awaited_since = time.time_ns()
            tracer.call("await_allocation", segments)
            self._set("state", "state")
