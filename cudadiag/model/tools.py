"""The ways to run a program. Every command loads this, so it must stay light."""

from typing import Literal, get_args

ToolChoice = Literal["memcheck", "racecheck", "initcheck", "synccheck", "streamcheck", "all"]
TOOL_CHOICES: tuple[str, ...] = get_args(ToolChoice)
TOOLS = tuple(choice for choice in TOOL_CHOICES if choice != "all")

STEER_A_SANITIZER = ("leaks", "keep_going", "sanitizer_args")
NEED_A_SANITIZER = ("tool", *STEER_A_SANITIZER)
NEED_NO_SANITIZER = ("fast", "guard")
"""An option of `run` from one of these cannot go with one from the other.

The tool streamcheck goes with neither.
"""

GuardSide = Literal["end", "front"]
GUARD_SIDES: tuple[str, ...] = get_args(GuardSide)

PYTHON_LEAK_FIXED_IN = (2025, 4, 1)
"""Earlier sanitizers keep alive each Python frame that launched a kernel."""
