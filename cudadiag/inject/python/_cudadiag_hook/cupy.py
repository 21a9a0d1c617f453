"""Gives CuPy a default pool that makes one allocation for each array, and still counts them."""

from __future__ import annotations

from .notes import pool_is_on
from .pools import may_turn_off, wrap

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

NAME = "CuPy"


def _rounded(size: int) -> int:
    return -(-size // 512) * 512  # as the real pool counts


def _unpooling_pool(cuda: Any) -> Any:
    held: dict[int, int] = {}
    in_graphs: list[Any] = []
    current_stream = cuda.get_current_stream

    def is_capturing() -> bool:
        stream = current_stream()
        return bool(stream.ptr and stream.is_capturing())

    class Buffer(cuda.Memory):  # type: ignore[misc]
        def __del__(self) -> None:
            try:
                if self.ptr:
                    held[self.device_id] -= _rounded(self.size)
                if is_capturing():
                    in_graphs.append(self)  # the graph will use it when it is launched
            except Exception:
                return  # the context is dead, or Python is ending

    class MemoryPool(cuda.MemoryPool):  # type: ignore[misc]
        def malloc(self, size: int) -> Any:
            if size and is_capturing():
                pool_is_on(NAME, "a CUDA graph was captured, but for that graph's arrays only")
            elif size and self.get_limit():
                pool_is_on(NAME, "the program limited its size")
            elif size:
                try:
                    buffer = Buffer(size)
                except cuda.runtime.CUDARuntimeError:
                    return super().malloc(size)  # which raises what the program expects
                held[buffer.device_id] = held.get(buffer.device_id, 0) + _rounded(size)
                return cuda.MemoryPointer(buffer, 0)
            return super().malloc(size)

        def used_bytes(self) -> int:
            return int(super().used_bytes()) + held.get(cuda.get_device_id(), 0)

        def total_bytes(self) -> int:
            return int(super().total_bytes()) + held.get(cuda.get_device_id(), 0)

    return MemoryPool()


def on_import(cupy: Any) -> None:
    if not may_turn_off(NAME):
        return
    cuda = cupy.cuda
    pool = cupy._default_memory_pool = _unpooling_pool(cuda)
    cuda.set_allocator(pool.malloc)
    unpooled = (None, pool.malloc, cuda.malloc_managed, cuda.malloc_async)

    def choosing(choose: Any, allocator: Any = None) -> Any:
        if allocator not in unpooled:
            pool_is_on(NAME, "the program chose an allocator of its own")
        return choose(allocator)

    wrap(cuda, "set_allocator", choosing)
    wrap(cuda.memory, "set_allocator", choosing)
    wrap(cuda, "using_allocator", choosing)
