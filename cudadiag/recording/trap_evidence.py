"""What a run with GPU core dumps adds to its evidence."""

from collections.abc import Iterator
from dataclasses import replace

from cudadiag.cuda import errors
from cudadiag.cuda.traps import UNKNOWN_EXCEPTION, as_fault
from cudadiag.model.coverage import Covered
from cudadiag.model.evidence import Evidence
from cudadiag.model.gaps import Gap, GapKind
from cudadiag.model.runs import Run
from cudadiag.model.trace import TRAPS, Process, Trap
from cudadiag.model.wording import signal_name
from cudadiag.recording.folder import Recording


def _gaps(run: Run, processes: tuple[Process, ...], traps: tuple[Trap, ...]) -> Iterator[Gap]:
    if not traps and not any(process.devices for process in processes):
        yield GapKind.NO_CUDA_CALL.gap()
    for trap in (each for each in traps if each.exception == UNKNOWN_EXCEPTION):
        yield GapKind.DUMP_UNFINISHED.gap(pid=trap.pid)
    if run.ending != "exited":
        return
    if not traps and run.status < 0:
        yield GapKind.CRASHED.gap(signal=signal_name(-run.status))
    unanswered = GapKind.UNANSWERED_IN_FAILURE if run.status else GapKind.UNANSWERED
    for process in processes:
        saw_fault = any(errors.is_sticky_result(call.result) for call in process.calls)
        if process.unanswered and not saw_fault and all(t.pid != process.pid for t in traps):
            yield unanswered.gap(pid=process.pid)


def with_traps(recording: Recording, run: Run, evidence: Evidence) -> Evidence:
    processes = {process.pid: process for process in evidence.processes}
    traps = TRAPS.of(evidence)
    if traps is None:
        raise recording.damaged(f"{run.folder}/{TRAPS.name}.json", "it is missing or empty")
    # A debugger loads the library whose loading is taken for the start of a dump, too.
    exited = {process.pid for process in evidence.processes if process.exited}
    traps = tuple(t for t in traps if t.exception != UNKNOWN_EXCEPTION or t.pid not in exited)
    if not evidence.covers(Covered.EDGES):
        # With no guards, an address near a buffer says little, so registers are not trusted.
        traps = tuple(replace(trap, instruction=None) for trap in traps)
    faults = tuple(as_fault(trap, processes.get(trap.pid or 0)) for trap in traps)
    evidence = evidence.with_gaps(*_gaps(run, evidence.processes, traps))
    return replace(evidence, events=faults, program_failed=run.status != 0)
