"""Runs the program once for each step, and records each run."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from cudadiag.check import Check
from cudadiag.cuda import errors
from cudadiag.host.sanitizer import Sanitizer
from cudadiag.model.gaps import Gap, GapKind
from cudadiag.model.runs import Run
from cudadiag.recording.untraced import prepare_traces
from cudadiag.runner.injection import Injection
from cudadiag.runner.mode import Setup, Step
from cudadiag.runner.repeated_input import RepeatedInput
from cudadiag.runner.status_line import showing_progress
from cudadiag.runner.supervise import Supervision, supervise

if TYPE_CHECKING:
    from cudadiag.model.trace import Process


def _return_to(folder: str) -> None:
    """Enters our working folder again, if the program removed and remade it."""
    try:
        os.getcwd()
    except FileNotFoundError:
        with suppress(OSError):
            os.chdir(folder)


class Recorder:
    """`lines` gathers the source lines to keep, and `processes` are those of the latest run."""

    def __init__(
        self,
        command: list[str],
        checks: Sequence[Check],
        folder: Path,
        injection: Injection,
        sanitizer: Sanitizer | None,
        supervision: Supervision,
        root: str,
    ) -> None:
        self._command, self._checks, self._folder = command, checks, folder
        self._injection, self._sanitizer, self._supervision = injection, sanitizer, supervision
        self._root = root
        self.runs: list[Run] = []
        self.lines: set[tuple[str, int]] = set()
        self.processes: list[Process] = []

    def _execute(self, step: Step, run: Run, repeated: RepeatedInput) -> Run:
        mode = step.mode
        folder, traces = self._folder / run.folder, self._injection.folder / run.folder
        folder.mkdir()
        prepare_traces(traces)
        setup = Setup(
            self._command, step.options, mode.checks_among(self._checks), self._injection,
            self._sanitizer, folder, traces,
        )  # fmt: skip
        invocation = mode.invocation(setup)
        gaps = [] if repeated.is_whole else [GapKind.INPUT_NOT_REPEATED.gap(tool=mode.name)]
        with setup.resources:
            with repeated.for_one_run() as stdin:
                execution = supervise(invocation, setup, self._supervision, stdin=stdin)
            _return_to(self._root)
            with showing_progress("reading the trace"):
                # Loaded late, so that the program need not wait for it to start.
                from cudadiag.runner.gathering import record_run

                finished = record_run(mode, setup, execution, self._root)
        self.processes = finished.processes
        self.lines |= finished.references.lines
        return replace(
            run,
            ending=execution.ending,
            status=execution.status or 0,
            seconds=round(execution.seconds, 3),
            gaps=(*gaps, *finished.gaps),
            attachments=tuple(finished.attachments),
        )

    def _context_died(self) -> bool:
        calls = (call for process in self.processes for call in process.calls)
        return any(errors.is_sticky_result(call.result) for call in calls)

    def _reason_to_skip(self, step: Step) -> Gap | None:
        """Why a step cannot be run. Only one that the report asked for may follow a fault."""
        was_stopped = any(run.ending not in ("exited", "not-started") for run in self.runs)
        is_interrupted = self._supervision.interruption.is_asked
        would_fault_again = step.is_wanted is None and self._context_died()
        if self.runs and (was_stopped or is_interrupted or would_fault_again):
            return GapKind.TOOL_SKIPPED.gap(tool=step.mode.name)
        return step.mode.obstacle(self._command, self._sanitizer)

    def take(self, step: Step, repeated: RepeatedInput) -> None:
        earlier = sum(run.tool == step.mode.name for run in self.runs)
        run = Run(step.mode.name, "not-started", number=earlier + 1)
        if reason := self._reason_to_skip(step):
            self.runs.append(replace(run, gaps=(reason,)))
        else:
            self.runs.append(self._execute(step, run, repeated))
