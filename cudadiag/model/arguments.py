"""What each launch was given, in the user's names and types.

Recordings store these types, so fields are only added.
"""

from dataclasses import dataclass, field
from typing import Literal

from cudadiag.model.frames import Stack


@dataclass(frozen=True, slots=True)
class Parameter:
    """A kernel's parameter. `type` has no typedef or `const` left, and is empty if unknown.

    `read_as` are the other types to which the kernel casts what it points to.
    """

    name: str = ""
    type: str = ""
    is_used: bool = True
    read_as: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Given:
    """What Python handed over for one parameter. `strides` count elements.

    `is_plain` says that the number was Python's own, so that the launcher chose its `dtype`.
    """

    kind: Literal["array", "number", "other"]
    dtype: str = ""
    value: str = ""
    is_plain: bool = False
    address: int = 0
    shape: tuple[int, ...] = ()
    strides: tuple[int, ...] = ()


@dataclass(frozen=True, slots=True)
class Flaw:
    """What the tracer found in the list of arguments that the driver was given.

    `missing`: the entry at `position` leads to no readable memory. `overlap`: another argument
    begins `size` bytes into it. `short-buffer`: all of them are packed into `size` bytes.
    """

    kind: Literal["missing", "overlap", "short-buffer"]
    position: int
    size: int = 0


@dataclass(frozen=True, slots=True)
class NotedLaunch:
    """`pid` and `time` are those of the traced call. `sizes` are the driver's, for each parameter.

    One with a `stack` is the first of its kind from a line of Python, and is to be checked. One
    with a `flaw` has nothing from Python. `constants` were compiled into the kernel.
    """

    pid: int = 0
    time: int = 0
    kernel: str = ""
    sizes: tuple[int, ...] = ()
    launcher: str = ""
    parameters: tuple[Parameter, ...] = ()
    given: tuple[Given, ...] = ()
    constants: dict[str, str] = field(default_factory=dict)
    stack: Stack = ()
    test: str = ""
    flaw: Flaw | None = None

    def __post_init__(self) -> None:
        is_placed = self.flaw is None or 0 <= self.flaw.position < len(self.sizes)
        if not is_placed or not all(0 <= size < 1 << 16 for size in self.sizes):
            raise ValueError("a launch's parameters are impossible")


@dataclass(frozen=True, slots=True)
class KnownArguments:
    launches: tuple[NotedLaunch, ...] = ()
