"""For the hook's functions that PyTorch calls back, which torch.compile must leave alone."""

from __future__ import annotations

from .notes import attempt

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def never_compile(native: Any, function: Any) -> None:
    """Nor what it calls. `torch.compiler.disable` would take seconds to import the compiler."""
    frames = native._dynamo.eval_frame
    skip = frames._FrameAction.SKIP
    frames.set_code_exec_strategy(function.__code__, frames._FrameExecStrategy(skip, skip))


def when_cuda_starts(native: Any, cuda: Any, step: Callable[[], object], purpose: str) -> None:
    """The step is left out of a version in which `never_compile` would not work."""

    def run() -> None:
        attempt(step, purpose)

    if hasattr(getattr(getattr(native, "_dynamo", None), "eval_frame", None), "_FrameAction"):
        never_compile(native, run)
        cuda._lazy_call(run)
