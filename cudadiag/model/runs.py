"""One execution of a program, and how it ended."""

from dataclasses import dataclass
from typing import Literal

from cudadiag.model.gaps import Gap

Ending = Literal[
    "exited", "not-started", "timed-out", "interrupted", "hung", "stuck-after-fork", "stalled"
]
CUT_SHORT: tuple[Ending, ...] = ("stalled", "timed-out", "interrupted")


@dataclass(frozen=True, slots=True)
class Run:
    """One execution under one tool. Recordings store this type, so fields are only added.

    `tool` is the name of its mode. `status` is the exit code of the process that cudadiag started,
    negative for a signal. `number` counts the runs of the same mode. `attachments` names those that
    were written, so that a lost one cannot pass for a run with nothing to report.
    """

    tool: str
    ending: Ending = "exited"
    status: int = 0
    seconds: float = 0.0
    gaps: tuple[Gap, ...] = ()
    number: int = 1
    attachments: tuple[str, ...] = ()

    @property
    def folder(self) -> str:
        """Its place in the recording. A mode's second run is in NAME-2."""
        return self.tool if self.number == 1 else f"{self.tool}-{self.number}"
