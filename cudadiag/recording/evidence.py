"""Reads the evidence that every mode leaves in a recording."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from cudadiag.check import Check
from cudadiag.cuda import errors
from cudadiag.model.coverage import Coverage, Covered
from cudadiag.model.events import ApiError, Event, Notice
from cudadiag.model.evidence import Evidence
from cudadiag.model.gaps import Gap, GapKind
from cudadiag.model.runs import CUT_SHORT, Run
from cudadiag.model.source import SOURCE_FACTS
from cudadiag.model.trace import Process
from cudadiag.read.logs.phrasebook import Phrasebook
from cudadiag.read.logs.program_output import read_program_output
from cudadiag.read.tally import tally
from cudadiag.recording.folder import CORE_ATTACHMENTS, OUTPUT, Recording
from cudadiag.recording.original_lines import with_original_lines
from cudadiag.recording.stored_source import stored_excerpts

_ENDINGS = {
    "timed-out": GapKind.TIMED_OUT,
    "interrupted": GapKind.INTERRUPTED,
    "stuck-after-fork": GapKind.STUCK_AFTER_FORK,
}


def _obstacles(recording: Recording) -> Iterator[Event]:
    manifest = recording.manifest
    if manifest.missing_driver:
        yield Notice(topic="no-driver", text="libcuda.so.1 cannot be loaded")
    if manifest.sanitizer_problem:
        yield Notice(topic="no-sanitizer", text=manifest.sanitizer_problem)
    if manifest.driver_result:
        yield ApiError(
            text="cuInit failed", api="cuInit", error=errors.name_of(manifest.driver_result)
        )


def _run_gaps(run: Run, processes: tuple[Process, ...], coverage: Coverage) -> Iterator[Gap]:
    yield from run.gaps
    if run.ending in _ENDINGS:
        yield _ENDINGS[run.ending].gap()
    if any(process.lost_records for process in processes):
        # When the trace is full, a failed call goes to the ring buffer, which may overwrite it.
        lost_calls = any(process.lost_records and process.lost_history for process in processes)
        is_only_record = not coverage.covers(Covered.RUNTIME_ERRORS)
        yield (GapKind.CALLS_LOST if lost_calls and is_only_record else GapKind.TRACE_FULL).gap()


def _attachments(recording: Recording, run: Run, checks: Sequence[Check]) -> dict[str, object]:
    core = {attachment.name: attachment for attachment in CORE_ATTACHMENTS}
    owners = {check.name: check for check in checks}
    found = {}
    for name in (*owners, *core):
        # A check loads its types only if it has evidence.
        data = recording.attached(run, name)
        if data and (attachment := core.get(name) or owners[name].attachment()):
            found[name] = recording.decoded(f"{run.folder}/{name}.json", data, attachment.type)
    return found


def _may_need_output(evidence: Evidence) -> bool:
    """Searching it is slow to set up, and it counts only where something went wrong."""
    calls = [call for process in evidence.processes for call in process.calls]
    has_failed_call = any(call.result or call.status for call in calls)
    return bool(evidence.events or has_failed_call or (calls and evidence.coverage.is_blocked))


def read_run(
    recording: Recording,
    run: Run,
    coverage: Coverage,
    add_own: Callable[[Recording, Run, Evidence], Evidence],
    checks: tuple[Check, ...],
    book: Phrasebook,
) -> Evidence:
    """`coverage`, `add_own` and `checks` are those of the run's mode."""
    manifest = recording.manifest
    obstacles = tuple(_obstacles(recording))
    if run.ending == "not-started":
        reason = GapKind.NOT_RUN if obstacles else GapKind.RECORDER_KILLED
        unchecked = Coverage(Covered.RUN, run.gaps or (reason.gap(),))
        return Evidence(obstacles, coverage=unchecked, was_stopped=True, rank=manifest.rank)
    processes = recording.processes(run)
    output = recording.read(f"{run.folder}/{OUTPUT}").decode(errors="replace")
    evidence = Evidence(
        processes=processes,
        coverage=coverage.with_gaps(*_run_gaps(run, processes, coverage)),
        was_stopped=run.ending == "interrupted",
        sanitizer_version=manifest.sanitizer_version,
        rank=manifest.rank,
        was_cut_short=run.ending in CUT_SHORT,
        attachments=_attachments(recording, run, checks),
        checks=checks,
    )
    sources = stored_excerpts(manifest.sources, SOURCE_FACTS.of(evidence) or {})
    evidence = with_original_lines(add_own(recording, run, replace(evidence, sources=sources)))
    is_read = run.status or _may_need_output(evidence)
    printed = tuple(tally(read_program_output(output, book))) if is_read else ()
    return replace(evidence, events=evidence.events + obstacles, printed=printed)
