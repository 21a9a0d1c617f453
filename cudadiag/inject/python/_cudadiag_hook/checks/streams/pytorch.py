"""For streamcheck: tells the tracer which tensors each operator reads and writes."""

from __future__ import annotations

import re
import struct
import sys
import threading
from functools import lru_cache
from operator import attrgetter

from ... import tracer
from ...notes import note_failure
from ...pools import wrap
from ...torch_operators import Signature, start_with_cuda, watch_everything

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# As in the tracer's checks/streams/operators.c.
_WRITES, _WHOLE, _SPARSE, _IS_NEW = 1, 1 << 8, 2 << 8, 1 << 16
_pack_tensor = struct.Struct("<QQQ").pack
_USES_ONLY_SOME = re.compile(r"index|scatter|gather|embedding|masked_|take|put|nll_loss|sample")
_backward_stacks: list[int] = []
_threads_in_graph_methods: set[int] = set()
is_on_gpu = attrgetter("is_cuda")
begin, end, touch = map(tracer.function, ("begin_operator", "end_operator", "touch_tensors"))


@lru_cache(maxsize=1 << 14)
def _span(shape: Any, strides: Any, element_bytes: int) -> tuple[int, bool]:
    """How many bytes lie from a tensor's first to its last, and whether it skips some."""
    span, has_holes = 1, False
    for stride, size in sorted(zip(strides, shape)):  # noqa: B905
        has_holes |= size > 1 and stride > span
        span += (size - 1) * stride
    return 0 if 0 in shape else span * element_bytes, has_holes


def _is_autograds_thread() -> bool:
    """It has no Python frame but the hook's own."""
    frame: Any = sys._getframe(2)
    while frame and frame.f_globals.get("__name__", "").startswith("_cudadiag_hook"):
        frame = frame.f_back
    return frame is None


class _Operator:
    """Describes the calls of one operator."""

    def __init__(self, torch: Any, signature: Signature) -> None:
        self._native, self._tensor, self._signature = torch._C, torch.Tensor, signature
        self._name = signature.name.encode()
        self._partial = _SPARSE if _USES_ONLY_SOME.search(signature.name) else 0

    def _add(self, uses: dict[tuple[int, int], int], values: Any, use: int) -> None:
        for each in values:
            if type(each) is list:
                self._add(uses, each, use)
            elif isinstance(each, self._tensor) and is_on_gpu(each):
                try:
                    start = each.data_ptr()
                    if each.is_contiguous():
                        size, has_holes = each.numel() * each.element_size(), False
                    else:
                        size, has_holes = _span(each.shape, each.stride(), each.element_size())
                except RuntimeError:
                    continue  # one that wraps others, as a sparse one does, has no memory itself
                flags = _SPARSE if has_holes else use & _SPARSE
                if not flags and size == each.untyped_storage().nbytes():
                    flags = _WHOLE
                if start and size:
                    place = start, start + size
                    uses[place] = uses.get(place, 0) | use | flags

    def _describe(self, arguments: Any, keywords: Any, result: Any) -> None:
        uses: dict[tuple[int, int], int] = {}
        read, changed, replaced = self._signature.values(arguments, keywords)
        with self._native.DisableTorchFunction():
            self._add(uses, read, self._partial)
            self._add(uses, changed + replaced, self._partial | _WRITES)
            self._add(uses, self._signature.new_values(result), _WRITES | _IS_NEW)
        packed = [_pack_tensor(start, stop, use) for (start, stop), use in uses.items()]
        touch(self._name, b"".join(packed), len(packed))

    def observe(self, run: Any, keys: Any, arguments: Any, keywords: Any) -> Any:
        # Autograd's own threads have no caller, so they take that of `backward`.
        is_lent = len(_backward_stacks) == 1 and _is_autograds_thread()
        if not begin(sum(_backward_stacks) if is_lent else 0):
            return run(keys, arguments, keywords)
        try:
            result = run(keys, arguments, keywords)
        finally:
            has_worked = end()
        if has_worked and threading.get_ident() not in _threads_in_graph_methods:
            try:
                self._describe(arguments, keywords, result)
            except Exception as error:
                note_failure("see an operator's tensors", error, is_check=True)
        return result


def _in_backward(run: Any, *arguments: Any, **keywords: Any) -> Any:
    _backward_stacks.append(stack := tracer.call("lend_stack"))
    try:
        return run(*arguments, **keywords)
    finally:
        _backward_stacks.remove(stack)


def _in_graph_method(run: Any, *arguments: Any, **keywords: Any) -> Any:
    """Runs a method of `CUDAGraph` unwatched.

    These write the generator's seed in any stream, and the user cannot order that.
    """
    _threads_in_graph_methods.add(threading.get_ident())
    try:
        return run(*arguments, **keywords)
    finally:
        _threads_in_graph_methods.discard(threading.get_ident())


def start(torch: Any, key: str) -> None:
    watch_everything(torch, key, lambda each: _Operator(torch, each).observe, _in_backward)


def on_import(cuda: Any) -> None:
    start_with_cuda(cuda, start, needs_blocks=False)
    for name in ("capture_begin", "capture_end", "replay"):
        wrap(cuda.CUDAGraph, name, _in_graph_method)
