"""Marks each of CuPy's blocks with its line, and describes the pool when it refuses a request.

A pool reuses blocks, so the line that took memory from the driver is often not the one that has it.
With the pool off, the trace does all that.
"""

from __future__ import annotations

import sys
import threading
from inspect import unwrap
from time import time_ns

from ... import tracer
from ...notes import IS_AT_NATIVE_SPEED, attempt
from ...pools import wrap
from .pacing import STEADY, in_background
from .refusals import live_blocks, note_refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# At native speed, past the first blocks, it marks the large ones and a sample of the rest.
_AT_FIRST = 100_000 if IS_AT_NATIVE_SPEED else sys.maxsize
_LARGE, _ONE_IN = 8 << 20, 31
_PURPOSE = "pace the marks on CuPy's memory"
_choosing = threading.RLock()


def _stack(code: Any, offset: int) -> tuple[Any, ...]:
    from dis import findlinestarts

    starts = findlinestarts(code) if code else ()
    lines = [line for start, line in starts if start <= offset and line]
    return ((code.co_name, code.co_filename, lines[-1]),) if lines else ()


def _describe(cuda: Any, pool: Any) -> dict[str, Any]:
    import gc
    from functools import lru_cache

    device, stack = cuda.get_device_id(), lru_cache(maxsize=None)(_stack)
    memories = (each.mem for each in gc.get_objects() if type(each) is cuda.MemoryPointer)
    own = (each for each in memories if isinstance(each, (cuda.Memory, cuda.memory.PooledMemory)))
    live = {each.ptr: each for each in own if each.ptr and each.device_id == device}
    blocks = [(stack(*getattr(m, "_cudadiag_mark", (None, 0))), m.size) for m in live.values()]
    unseen = pool.used_bytes() - sum(size for _, size in blocks)
    available, total = cuda.runtime.memGetInfo()
    return {
        "device": device,
        "available": available,
        "total": total,
        "limit": pool.get_limit() or total,
        "idle": pool.free_bytes(),
        "live_blocks": live_blocks(blocks + [((), unseen)] * (unseen > 0)),
        "segments": [
            [each.ptr, each.size, 0 if hasattr(each, "_cudadiag_mark") else each.size]
            for each in live.values()
        ],
    }


class _Marker:
    """Stands in for a pool's `malloc`. At native speed it steps aside while the pool is steady."""

    def __init__(self, cuda: Any, malloc: Any) -> None:
        self._cuda, self.malloc = cuda, malloc
        self._count = self._growths = self._awaited_since = 0
        self._has_holes = False

    def allocate(self, size: int) -> Any:
        pointer = self.malloc(size)
        self._count = count = self._count + 1
        if count <= _AT_FIRST or size >= _LARGE or not count % _ONE_IN:
            frame: Any = sys._getframe().f_back
            while frame and "-packages/" in frame.f_code.co_filename:
                frame = frame.f_back
            try:  # noqa: SIM105
                pointer.mem._cudadiag_mark = frame.f_code, frame.f_lasti
            except AttributeError:
                pass  # no line is the user's, or the block is empty
        if not count % STEADY and IS_AT_NATIVE_SPEED:
            attempt(self._pause_if_steady, _PURPOSE)
        return pointer

    def _replace(self, old: Any, new: Any) -> None:
        """Unless the program has chosen another allocator meanwhile."""
        with _choosing:
            if unwrap(self._cuda.get_allocator)() == old:
                unwrap(self._cuda.set_allocator)(new)

    def _pause_if_steady(self) -> None:
        before, self._growths = self._growths, tracer.call("count_allocations")
        if before == self._growths and in_background(self._pause, _PURPOSE):
            self._has_holes = True

    def _pause(self) -> None:
        self._awaited_since = time_ns()
        self._replace(self.allocate, self.malloc)
        tracer.call("await_allocation", self._growths, 0)
        self._replace(self.malloc, self.allocate)

    def refusal(self, size: int) -> dict[str, Any]:
        is_partial = self._has_holes or self._count > _AT_FIRST
        known = {"asked": size, "is_partial": is_partial, "awaited_since": self._awaited_since}
        return {**known, **_describe(self._cuda, self.malloc.__self__)}


def on_import(cupy: Any) -> None:
    cuda = cupy.cuda
    if not hasattr(cuda, "get_allocator"):
        return
    current, choose_quietly = cuda.get_allocator, unwrap(cuda.set_allocator)
    markers: list[_Marker] = []  # that of the pool in use, if any

    def follow() -> None:
        """Starts to mark a pool's blocks. A subclass may return any kind of memory."""
        malloc = current()
        pool: Any = getattr(malloc, "__self__", None)
        is_plain = type(pool) is cuda.MemoryPool and malloc == pool.malloc
        markers[:] = [_Marker(cuda, malloc)] if is_plain else []
        for marker in markers:
            choose_quietly(marker.allocate)

    def choosing(choose: Any, *arguments: Any, **keywords: Any) -> None:
        with _choosing:
            choose(*arguments, **keywords)
            follow()

    def chosen(get: Any) -> Any:
        allocator = get()
        owner = getattr(allocator, "__self__", None)
        return owner.malloc if isinstance(owner, _Marker) else allocator

    def refusing(start: Any, error: Any, size: int, *figures: Any, **keywords: Any) -> None:
        start(error, size, *figures, **keywords)
        if markers and chosen(current) == markers[0].malloc:
            note_refusal("CuPy", lambda: markers[0].refusal(int(size)))

    for owner in (cuda, cuda.memory):
        wrap(owner, "set_allocator", choosing)
        wrap(owner, "get_allocator", chosen)
    wrap(cuda.memory.OutOfMemoryError, "__init__", refusing)
    follow()
