"""All that is known about one run of a program, or one log."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from cudadiag.model.events import Event
from cudadiag.model.trace import Process

Ending = Literal["exited", "not-started", "timed-out", "interrupted", "hung", "stuck-after-fork"]
Sources = Mapping[str, Mapping[int, str]]
"""Excerpts of source files: path, then line number, then text."""


@dataclass(frozen=True, slots=True)
class Gap:
    """Something that could not be seen. A blocking gap means that the run was not fully checked.

    `untraced` says that it explains a missing trace. Recordings store this type.
    """

    text: str
    blocking: bool = False
    untraced: bool = False


@dataclass(frozen=True, slots=True)
class Run:
    """One execution under one tool. Recordings store this type, so fields are only added.

    `tool` is a sanitizer tool or `fast`. `status` is the exit code of the process that cudadiag
    started, negative for a signal.
    """

    tool: str
    ending: Ending = "exited"
    status: int = 0
    seconds: float = 0.0
    gaps: tuple[Gap, ...] = ()


@dataclass(frozen=True, slots=True)
class Evidence:
    """`run` is absent for a log. `unreported` counts findings that the sanitizer did not print.

    `printed` are the events in the program's own output, which is trusted less than a tool's.
    `api_errors_watched` says that memcheck reported this recording's failed calls.
    """

    events: tuple[Event, ...] = ()
    printed: tuple[Event, ...] = ()
    processes: tuple[Process, ...] = ()
    gaps: tuple[Gap, ...] = ()
    sources: Sources = field(default_factory=dict)
    run: Run | None = None
    program_failed: bool = False
    unreported: int = 0
    sanitizer_version: tuple[int, ...] = ()
    api_errors_watched: bool = False
    rank: int | None = None
