"""How a check watches the program while it runs."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING

from cudadiag.model.runs import Ending
from cudadiag.runner.interruption import Interruption
from cudadiag.runner.mode import Invocation, Setup
from cudadiag.runner.process_tree import ProcessTree
from cudadiag.runner.suspension import Suspensions

if TYPE_CHECKING:
    from cudadiag.recording.finished_run import FinishedRun


@dataclass(frozen=True, slots=True)
class Running:
    setup: Setup
    invocation: Invocation
    tree: ProcessTree
    suspensions: Suspensions
    interruption: Interruption


class Monitor:
    """A monitor overrides what it needs."""

    def poll(self, elapsed: float, *, has_faulted: bool) -> Ending | None:
        """Called about twice a second. An answer ends the run."""
        return None

    def before_ending(self, ending: Ending, seconds: float) -> None:
        """Called while a program that is about to be cut short is still there."""

    def gather(self, run: FinishedRun) -> None:
        """Adds what it saw to the run, before the mode does."""

    def conclude(self, run: FinishedRun) -> None:
        """Adds what it can tell only once the run's traces are read."""


def seconds_in(variable: str, default: float) -> float:
    """A waiting time that the user may set in the environment."""
    try:
        return float(os.environ.get(variable, default))
    except ValueError:
        return default
