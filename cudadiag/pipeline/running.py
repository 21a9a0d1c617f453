"""Records a program, then analyzes the recording."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from cudadiag.checks.registry import CHECKS
from cudadiag.model.gaps import GapKind
from cudadiag.pipeline.options import planned_steps
from cudadiag.runner.child_signal import keeping_exit_statuses
from cudadiag.runner.forwarding import catching_forwarded_signals
from cudadiag.runner.interruption import Interruption
from cudadiag.runner.options import RunOptions
from cudadiag.runner.program import check_program
from cudadiag.runner.reaper import Reaper
from cudadiag.runner.record import Plan, record, unstarted_manifest
from cudadiag.runner.sanitizer import check_arguments
from cudadiag.runner.status_line import showing_progress
from cudadiag.runner.supervise import Supervision

if TYPE_CHECKING:
    from cudadiag.model.report import Report
    from cudadiag.recording.save import Destination

# These are loaded while the program runs, and we would only be waiting. Those that most runs need
# come first.
_NEEDED_LATER = (
    "cudadiag.model.report", "cudadiag.recording.folder", "cudadiag.runner.gathering",
    "cudadiag.diagnose.triage.verdict", "cudadiag.pipeline.analysis",
    "cudadiag.recording.evidence", "cudadiag.recording.prune", "cudadiag.recording.stack_names",
    "cudadiag.policy.suppression", "cudadiag.render.text",
    "pycxxfilt", "cudadiag.recording.trap_evidence", "cudadiag.recording.sanitizer_evidence",
    "cudadiag.read.dump.evidence", "cudadiag.read.binary.static_variables",
    "cudadiag.read.logs.printed_errors", "cudadiag.source.cpp_facts",
    "cudadiag.source.python_facts", "cudadiag.read.binary.result_use",
)  # fmt: skip


def _chores() -> Iterator[Callable[[], object]]:
    """Each is short, since the program's end is noticed only between two of them."""
    yield from (partial(import_module, name) for name in _NEEDED_LATER)
    phrasebook = import_module("cudadiag.pipeline.evidence").PHRASEBOOK
    yield lambda: phrasebook.meanings
    yield lambda: phrasebook.phrases


def _analyze(folder: Path) -> Report:
    from cudadiag.pipeline.analysis import analyze_own_recording

    return analyze_own_recording(folder)


def _record_and_analyze(plan: Plan, destination: Destination | None) -> Report:
    interruption = Interruption(must_save=destination is not None)
    with interruption.listening(), Reaper() as reaper, reaper.temporary_folder() as folder:
        record(plan, folder, Supervision(interruption, reaper, _chores()))
        with showing_progress("analyzing"):
            # Saved first: a launcher that is ending the job leaves little time.
            gaps = destination.save(folder) if destination else ()
            interruption.must_save = False
            return _analyze(folder).with_gaps(*gaps)


def _claim(save: Path, plan: Plan, held: ExitStack) -> Destination:
    from cudadiag.pipeline.inputs import LAYOUT
    from cudadiag.recording.save import claimed

    return held.enter_context(claimed(save, unstarted_manifest(plan), LAYOUT))


def run_program(command: Sequence[str], options: RunOptions, save: Path | None = None) -> Report:
    """Everything that the user can get wrong is checked before the program starts."""
    check_program(command[0])
    check_arguments(options.sanitizer_args)
    with catching_forwarded_signals(), keeping_exit_statuses(), ExitStack() as held:
        plan = Plan(list(command), planned_steps(options), CHECKS, _analyze)
        destination = _claim(save, plan, held) if save else None
        try:
            return _record_and_analyze(plan, destination)
        except OSError as error:
            gap = GapKind.NOT_RECORDED.gap(error=error)
        except KeyboardInterrupt:
            gap = GapKind.ANALYSIS_INTERRUPTED.gap()
    from cudadiag.model.report import Report

    return Report(command=unstarted_manifest(plan).command).with_gaps(gap)
