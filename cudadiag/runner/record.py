"""Runs a program and records the evidence."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cudadiag import __version__
from cudadiag.check import Check
from cudadiag.host.driver import has_driver, probe_driver
from cudadiag.host.sanitizer import Sanitizer, SanitizerUnavailableError, find_sanitizer
from cudadiag.model.runs import Run
from cudadiag.recording.commands import named_command
from cudadiag.runner.injection import prepare_injection
from cudadiag.runner.launcher import number_of_ranks, rank_among_many
from cudadiag.runner.mode import Step
from cudadiag.runner.recorder import Recorder
from cudadiag.runner.repeated_input import RepeatedInput
from cudadiag.runner.supervise import Supervision

if TYPE_CHECKING:
    from cudadiag.model.report import Report
    from cudadiag.recording.folder import Manifest


@dataclass(frozen=True, slots=True)
class Plan:
    """`analyze` makes the report of a recording, for the steps that depend on it."""

    command: list[str]
    steps: Sequence[Step]
    checks: Sequence[Check]
    analyze: Callable[[Path], Report]
    # Taken before the run, since the program may remove the folder.
    root: str = field(default_factory=os.getcwd)


def unstarted_manifest(plan: Plan) -> Manifest:
    from cudadiag.recording.folder import Manifest

    return Manifest(
        cudadiag=__version__,
        command=named_command(plan.command),
        root=plan.root,
        rank=rank_among_many(),
        ranks=number_of_ranks(),
        runs=(Run(plan.steps[0].mode.name, "not-started"),),
    )


def _write_manifest(plan: Plan, folder: Path, **fields: Any) -> None:
    from cudadiag.recording.folder import write_manifest

    write_manifest(folder, replace(unstarted_manifest(plan), **fields))


def _write_runs(plan: Plan, folder: Path, recorder: Recorder, sanitizer: Sanitizer | None) -> None:
    from cudadiag.source.excerpts import read_sources

    first = recorder.runs[0]
    saw_nothing = not recorder.processes and first.status != 0 and first.ending == "exited"
    _write_manifest(
        plan,
        folder,
        sanitizer_version=sanitizer.version if sanitizer else (),
        runs=tuple(recorder.runs),
        driver_result=probe_driver().result if saw_nothing else 0,
        sources=read_sources(recorder.lines, Path(plan.root), confined=False),
    )


def record(plan: Plan, folder: Path, supervision: Supervision) -> None:
    """Fills the empty `folder` with a recording, also of a run that could not start."""
    if not has_driver():
        _write_manifest(plan, folder, missing_driver=True)
        return
    sanitized = [
        step
        for step in plan.steps
        if step.mode.needs_sanitizer or step.mode.needs_sanitizer_library
    ]
    try:
        sanitizer = find_sanitizer(sanitized[0].options.sanitizer) if sanitized else None
    except SanitizerUnavailableError as error:
        _write_manifest(plan, folder, sanitizer_problem=str(error))
        return
    with prepare_injection() as injection, closing(RepeatedInput(len(plan.steps))) as repeated:
        supervision.reaper.will_remove(injection.folder)
        recorder = Recorder(
            plan.command, plan.checks, folder, injection, sanitizer, supervision, plan.root
        )
        for step in plan.steps:
            if step.is_wanted and recorder.runs:
                _write_runs(plan, folder, recorder, sanitizer)
                if not step.is_wanted(plan.analyze(folder)):
                    continue
            recorder.take(step, repeated)
    _write_runs(plan, folder, recorder, sanitizer)
