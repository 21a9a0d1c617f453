"""Where a run stood when it was ended. Recordings store these types, so fields are only added."""

from dataclasses import dataclass
from typing import Literal

from cudadiag.model.events import Event
from cudadiag.model.frames import Stack
from cudadiag.model.gpu import Dim3
from cudadiag.model.trace import Call, Launch

Wait = Literal["", "barrier", "warp"]
"""At a barrier of the block or cluster, or for the rest of its warp."""
Poll = Literal["", "memory", "lock", "barrier"]
"""What a loop that computes nothing keeps reading."""
WorkKind = Literal["kernel", "copy", "host-function"]

LEAST_HANG_SECONDS = 2.0


@dataclass(frozen=True, slots=True)
class Position:
    """The threads at one instruction. `loops` are the branches that go round it, innermost first.

    `warps` numbers the warps within their grid, since one warp's threads may be in several places.
    """

    stack: Stack
    warps: tuple[int, ...]
    threads: int
    waits: Wait = ""
    polls: Poll = ""
    loops: tuple[Stack, ...] = ()


@dataclass(frozen=True, slots=True)
class RunningKernel:
    """A grid in a core dump. Its warps are numbered block by block, `WARPS_PER_BLOCK` to each."""

    launch: Launch
    positions: tuple[Position, ...]


WARPS_PER_BLOCK = 32


def flat_index(index: Dim3, shape: Dim3) -> int:
    return index[0] + shape[0] * (index[1] + shape[1] * index[2])


@dataclass(frozen=True, slots=True)
class Work:
    """The oldest unfinished work of a stream, which has been that for `seconds`.

    `longest` is the most that any of the same kernel's `earlier` launches can have taken.
    """

    kind: WorkKind
    sequence: int
    seconds: float
    behind: int = 0
    earlier: int = 0
    longest: float = 0.0
    call: Call | None = None


@dataclass(frozen=True, slots=True)
class Standing:
    """One process. `quiet` is how long its GPU had finished nothing; None if nothing watched that.

    `kernels` is None without a core dump, and `dump_problem` says why one that was wanted is not
    there. `threads` has the main thread first. `is_still` says that a second look found the same.
    """

    pid: int
    rank: int | None = None
    has_ended: bool = False
    quiet: float | None = None
    work: tuple[Work, ...] = ()
    kernels: tuple[RunningKernel, ...] | None = None
    dump_problem: str = ""
    threads: tuple[Stack, ...] = ()
    is_still: bool = False


@dataclass(frozen=True, slots=True)
class Look:
    """`time` is in nanoseconds since 1970, and `seconds` is how long the program had run."""

    time: int
    seconds: float
    standings: tuple[Standing, ...] = ()
    is_stall: bool = False

    def is_long(self, seconds: float, longest_before: float | None = None) -> bool:
        """Whether a wait is too long to be only where a healthy run happened to be cut."""
        is_unusual = seconds >= max(5.0, 20 * (longest_before or 0))
        return self.is_stall or is_unusual or seconds >= max(LEAST_HANG_SECONDS, self.seconds / 2)


@dataclass(frozen=True, slots=True, kw_only=True)
class Hang(Event):
    """A kernel that had not ended. `is_certain` says that it had started, and was not just queued.

    Without `is_timed`, `work.seconds` is only the time since its launch.
    """

    work: Work | None = None
    running: RunningKernel | None = None
    is_timed: bool = False
    is_certain: bool = True


@dataclass(frozen=True, slots=True)
class RankPlace:
    """`collective` names the one that the rank waits in, if it does."""

    standing: Standing
    stack: Stack
    collective: str = ""
    gpu_seconds: float = 0.0


@dataclass(frozen=True, slots=True, kw_only=True)
class CollectiveWait(Event):
    """The ranks of a job, of which some wait in a collective."""

    places: tuple[RankPlace, ...]
