"""All that is known about one run of a program, or one log."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

from cudadiag.model.coverage import Coverage, Covered
from cudadiag.model.events import Event
from cudadiag.model.gaps import Gap
from cudadiag.model.trace import Process

if TYPE_CHECKING:
    from cudadiag.check import Check

Sources = Mapping[str, Mapping[int, str]]
"""Excerpts of source files: path, then line number, then text."""


class LogEnd(NamedTuple):
    """A log's last line number, and whether its last lines speak of a failure of any kind."""

    line: int = 0
    shows_failure: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class Overflow(Event):
    """Counts the events that were dropped after `limit` distinct places had been seen."""

    limit: int


@dataclass(frozen=True, slots=True)
class Evidence:
    """`unreported` counts findings that the sanitizer did not print.

    `printed` are the events in the program's own output, which is trusted less than a tool's.
    `was_stopped` says that the program was interrupted, or never started, and `was_cut_short` that
    cudadiag ended it. `checks` are those that take part in the diagnosis.
    """

    events: tuple[Event, ...] = ()
    printed: tuple[Event, ...] = ()
    processes: tuple[Process, ...] = ()
    coverage: Coverage = field(default_factory=Coverage)
    sources: Sources = field(default_factory=dict)
    program_failed: bool = False
    was_stopped: bool = False
    was_cut_short: bool = False
    unreported: int = 0
    sanitizer_version: tuple[int, ...] = ()
    rank: int | None = None
    log_end: LogEnd = field(default_factory=LogEnd)
    attachments: Mapping[str, object] = field(default_factory=dict)
    checks: "tuple[Check, ...]" = ()

    def covers(self, wanted: Covered) -> bool:
        return self.coverage.covers(wanted)

    def with_gaps(self, *gaps: Gap) -> "Evidence":
        return replace(self, coverage=self.coverage.with_gaps(*gaps))
