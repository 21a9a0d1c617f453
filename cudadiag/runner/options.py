"""What the user asked `run` to do."""

from dataclasses import dataclass

from cudadiag.model.errors import InputError
from cudadiag.model.tools import (
    GUARD_SIDES,
    NEED_A_SANITIZER,
    STEER_A_SANITIZER,
    TOOL_CHOICES,
    TOOLS,
)


@dataclass(frozen=True, slots=True, kw_only=True)
class RunOptions:
    """`tool` is one of `TOOLS`, or `all` for the sanitizer's four. `timeout` is for each run."""

    tool: str | None = None
    fast: bool = False
    guard: bool = False
    guard_side: str = "end"
    leaks: bool = False
    keep_going: bool = False
    keep_pools: bool = False
    timeout: float | None = None
    stall: float | None = None
    sanitizer: str | None = None
    sanitizer_args: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.tool not in (None, *TOOL_CHOICES):
            raise InputError(f"there is no tool {self.tool}; choose {', '.join(TOOLS)} or all")
        if self.timeout is not None and not self.timeout > 0:  # which also refuses NaN
            raise InputError("the time-out must be a number of seconds above 0")
        if self.stall is not None and not self.stall > 0:
            raise InputError("--stall must be a number of seconds above 0")
        if self.guard_side not in GUARD_SIDES:
            raise InputError(f"there is no guard side {self.guard_side}; choose end or front")
        if self.tool == "streamcheck" and any(getattr(self, name) for name in STEER_A_SANITIZER):
            others = "--leaks, --keep-going and --sanitizer-arg"
            raise InputError(f"--tool streamcheck runs no sanitizer; drop {others}")
        if self.fast and self.guard:
            raise InputError("--guard sees all that --fast does; drop one of them")
        if (self.fast or self.guard) and any(getattr(self, name) for name in NEED_A_SANITIZER):
            flag = "--fast" if self.fast else "--guard"
            others = "--tool, --leaks, --keep-going and --sanitizer-arg"
            raise InputError(f"{flag} runs no sanitizer; drop {others}")
