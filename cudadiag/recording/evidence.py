"""Reads the evidence out of a recording."""

import signal
from collections.abc import Iterator
from dataclasses import replace

from cudadiag.cuda import errors
from cudadiag.cuda.traps import as_fault
from cudadiag.model.events import ApiError, Event, Notice
from cudadiag.model.evidence import Evidence, Gap, Run
from cudadiag.model.tools import FAST
from cudadiag.model.trace import Process, Trap
from cudadiag.read.logs.program_output import read_program_output
from cudadiag.read.sanitizer.text import Summary
from cudadiag.read.tally import tally
from cudadiag.recording.folder import OUTPUT, TRAPS, Recording
from cudadiag.recording.sanitizer_files import read_sanitizer_files

_ENDINGS = {
    "timed-out": (
        "The time-out ended the run, so the rest was not checked. Raise --timeout, or give the"
        " program less work."
    ),
    "interrupted": "The run was interrupted, so the rest was not checked.",
    "stuck-after-fork": "The run was ended, because the sanitizer hung in a forked child.",
}
_KILLED = "cudadiag was killed before it could finish a recording, so that run was not checked."
_NO_CUDA_CALL = Gap(
    "The program made no CUDA call that reached a GPU, so nothing was checked. Make sure that it "
    "gets to its GPU code; `cudadiag doctor` checks this machine.",
    blocking=True,
)
_CRASHED_EARLY = Gap(
    "The program crashed before its first CUDA call, so nothing was checked. If it runs on its "
    "own, the sanitizer is at fault: try `--sanitizer wheel` or `--fast`.",
    blocking=True,
)
_ONLY_TRAPS = Gap(
    "With --fast, only faults that the GPU traps and calls that the driver refuses are seen. A "
    "small overflow or a race can pass; run without --fast to find those."
)


def _signal_name(number: int) -> str:
    return signal.Signals(number).name if number in tuple(signal.Signals) else f"signal {number}"


def _breakdown(run: Run, summary: Summary) -> str:
    """How the sanitizer itself broke down, or an empty string."""
    if run.ending == "hung":
        return "compute-sanitizer hung"
    if run.ending != "exited" or summary.total is not None or summary.no_cuda_call:
        return ""
    if run.status < 0:
        return f"compute-sanitizer crashed with {_signal_name(-run.status)}"
    return f"compute-sanitizer ended with status {run.status} before it summed up the run"


def _crash_gap(number: int) -> Gap:
    return Gap(f"The program was ended by {_signal_name(number)}; a host debugger will show where.")


def _sanitizer_gaps(run: Run, summary: Summary, evidence: Evidence) -> Iterator[Gap]:
    if summary.no_cuda_call and run.ending == "exited":
        yield _CRASHED_EARLY if summary.program_crashed else _NO_CUDA_CALL
    elif summary.program_crashed and run.ending == "exited" and not evidence.events:
        yield _crash_gap(run.status)
    if (summary.total or 0) > summary.unprinted and not evidence.events:
        yield Gap(
            "The sanitizer counted errors that its log does not hold. Run again.", blocking=True
        )
    is_explained = summary.no_cuda_call or any(gap.untraced for gap in run.gaps)
    if summary.total is not None and not evidence.processes and not is_explained:
        yield Gap(
            "The tracer did not load into the program, so arguments and allocation lines are "
            "unknown, and a copy that overruns only a little is missed. Try `cudadiag doctor`."
        )


def _with_sanitizer(recording: Recording, run: Run, evidence: Evidence) -> Evidence:
    summary = Summary()
    evidence = replace(evidence, events=tuple(read_sanitizer_files(recording, run, summary)))
    breakdown = _breakdown(run, summary)
    notices = (Notice(topic="sanitizer-error", text=breakdown),) if breakdown else ()
    has_memcheck = any(other.tool == "memcheck" for other in recording.manifest.runs)
    return replace(
        evidence,
        events=evidence.events + notices,
        gaps=(*evidence.gaps, *_sanitizer_gaps(run, summary, evidence)),
        program_failed=summary.program_failed or (run.status != 0 and not summary.no_cuda_call),
        api_errors_watched=has_memcheck and not breakdown,
        unreported=summary.unprinted,
    )


def _unanswered_gaps(
    run: Run, processes: tuple[Process, ...], traps: tuple[Trap, ...]
) -> Iterator[Gap]:
    """None where a fault was seen, and not blocking where the program failed anyway."""
    for process in processes:
        saw_fault = any(errors.is_sticky_result(call.result) for call in process.calls)
        if process.unanswered and not saw_fault and all(t.pid != process.pid for t in traps):
            yield Gap(
                f"Process {process.pid} ended before the GPU had answered for its last kernels, so "
                "a fault in them could not be seen. Run without --fast.",
                blocking=run.status == 0,
            )


def _with_traps(recording: Recording, run: Run, evidence: Evidence) -> Evidence:
    processes = {process.pid: process for process in evidence.processes}
    traps = recording.decode(f"{run.tool}/{TRAPS}", tuple[Trap, ...])
    gaps = [_ONLY_TRAPS]
    if not traps and not any(process.devices for process in evidence.processes):
        gaps.append(_NO_CUDA_CALL)
    if not traps and run.status < 0 and run.ending == "exited":
        gaps.append(_crash_gap(-run.status))
    if run.ending == "exited":
        gaps += _unanswered_gaps(run, evidence.processes, traps)
    faults = tuple(as_fault(trap, processes.get(trap.pid or 0)) for trap in traps)
    return replace(
        evidence, events=faults, gaps=(*evidence.gaps, *gaps), program_failed=run.status != 0
    )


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


def _run_gaps(run: Run, processes: tuple[Process, ...]) -> Iterator[Gap]:
    yield from run.gaps
    if run.ending in _ENDINGS:
        yield Gap(_ENDINGS[run.ending], blocking=True)
    if any(process.lost_records for process in processes):
        # With no room in the notes, a failed call goes to the history, which may overwrite it.
        lost_calls = any(process.lost_records and process.lost_history for process in processes)
        text = "The trace was full, so some allocations or calls are unknown."
        yield Gap(text, blocking=run.tool == FAST and lost_calls)


def read_run(recording: Recording, run: Run) -> Evidence:
    manifest = recording.manifest
    obstacles = tuple(_obstacles(recording))
    if run.ending == "not-started":
        unfinished = "The program was not run." if obstacles else _KILLED
        return Evidence(
            obstacles,
            gaps=run.gaps or (Gap(unfinished, blocking=True),),
            run=run,
            rank=manifest.rank,
        )
    processes = recording.processes(run)
    output = recording.read(f"{run.tool}/{OUTPUT}").decode(errors="replace")
    evidence = Evidence(
        processes=processes,
        gaps=tuple(_run_gaps(run, processes)),
        sources=manifest.sources,
        run=run,
        sanitizer_version=manifest.sanitizer_version,
        rank=manifest.rank,
    )
    evidence = (_with_traps if run.tool == FAST else _with_sanitizer)(recording, run, evidence)
    is_quiet = not (evidence.events or run.status or any(process.calls for process in processes))
    printed = () if is_quiet else tuple(tally(read_program_output(output)))
    return replace(evidence, events=evidence.events + obstacles, printed=printed)
