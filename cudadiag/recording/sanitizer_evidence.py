"""What a run under the sanitizer adds to its evidence."""

from collections.abc import Iterator
from dataclasses import replace

from cudadiag.model.coverage import Covered
from cudadiag.model.events import Event, Fault, Notice
from cudadiag.model.evidence import Evidence
from cudadiag.model.gaps import Gap, GapKind
from cudadiag.model.runs import Run
from cudadiag.model.wording import signal_name
from cudadiag.read.sanitizer.text import Summary
from cudadiag.recording.folder import Recording
from cudadiag.recording.sanitizer_files import read_sanitizer_files

_COPY_PROBE, _PROBED_BYTES = "cudadiag_read_for_copy", 16
_EXPLAIN_NO_TRACE = GapKind.TRACER_NOT_BUILT, GapKind.UNTRACED, GapKind.STORED_UNTRACED


def _breakdown(run: Run, summary: Summary) -> str:
    """How the sanitizer itself broke down, or an empty string."""
    if run.ending == "hung":
        return "compute-sanitizer hung"
    if run.ending != "exited" or summary.total is not None or summary.no_cuda_call:
        return ""
    if run.status < 0:
        return f"compute-sanitizer crashed with {signal_name(-run.status)}"
    return f"compute-sanitizer ended with status {run.status} before it summed up the run"


def _gaps(run: Run, summary: Summary, evidence: Evidence) -> Iterator[Gap]:
    if summary.no_cuda_call and run.ending == "exited":
        yield (GapKind.CRASHED_EARLY if summary.program_crashed else GapKind.NO_CUDA_CALL).gap()
    elif summary.program_crashed and run.ending == "exited" and not evidence.events:
        yield GapKind.CRASHED.gap(signal=signal_name(run.status))
    if (summary.total or 0) > summary.unprinted and not evidence.events:
        yield GapKind.REPORTS_MISSING.gap()
    is_explained = summary.no_cuda_call or evidence.coverage.has_gap(*_EXPLAIN_NO_TRACE)
    if summary.total is not None and not evidence.processes and not is_explained:
        yield GapKind.TRACER_NOT_LOADED.gap()


def _as_survived(event: Event) -> Event:
    if isinstance(event, Fault) and event.is_precise:
        return replace(event, was_survived=True)
    return event


def _as_copy(event: Event) -> Event:
    """Turns a fault in the tracer's probe kernel back into the copy that it stood for."""
    if not (isinstance(event, Fault) and event.kernel.startswith(_COPY_PROBE)):
        return event
    return replace(
        event, access="copy", size=_PROBED_BYTES, device_stack=(), thread=None, block=None
    )


def with_sanitizer(recording: Recording, run: Run, evidence: Evidence) -> Evidence:
    summary = Summary()
    events = read_sanitizer_files(recording, run, summary)
    evidence = replace(evidence, events=tuple(map(_as_copy, events)))
    if evidence.coverage.has_gap(GapKind.KEPT_GOING):
        evidence = replace(evidence, events=tuple(map(_as_survived, evidence.events)))
    evidence = evidence.with_gaps(*_gaps(run, summary, evidence))
    if breakdown := _breakdown(run, summary):
        covered = evidence.coverage.covered & ~Covered.RUNTIME_ERRORS | Covered.DRIVER_CALLS
        evidence = replace(
            evidence,
            events=(*evidence.events, Notice(topic="sanitizer-ended", text=breakdown)),
            coverage=replace(evidence.coverage, covered=covered),
        )
    failed = summary.program_failed or (run.status != 0 and not summary.no_cuda_call)
    return replace(evidence, program_failed=failed, unreported=summary.unprinted)
