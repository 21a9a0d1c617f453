"""Completes the snapshot of a run with its traces and core dumps, for the recording."""

import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from cudadiag.checks.hangs.dumps import read_kernels
from cudadiag.checks.hangs.types import ProcessState, Snapshot, lines_around
from cudadiag.cuda.frames import user_frames
from cudadiag.cuda.kernels import kernel_wrapper
from cudadiag.cuda.names import short_name
from cudadiag.model.frames import Frame, Stack
from cudadiag.model.trace import Call, Process
from cudadiag.read.binary.mapping import UNREADABLE, mapped
from cudadiag.read.trace.process import Trace
from cudadiag.recording.finished_run import FinishedRun
from cudadiag.recording.references import References
from cudadiag.recording.stack_names import name_stacks
from cudadiag.recording.tool_files import DUMP_SUFFIX

_KEPT_DUMP_BYTES = 128 << 20


def _with_dump(state: ProcessState, problem: str, traces: Path, recording: Path) -> ProcessState:
    """Adds the kernels in the process's core dump. The dump of a fault is left for the mode."""
    path = traces / f"{state.pid}{DUMP_SUFFIX}"
    try:
        kernels = read_kernels(path)
    except UNREADABLE as error:
        path.unlink(missing_ok=True)
        return replace(state, dump_problem=problem or f"its core dump is unreadable ({error})")
    if kernels is not None:
        if path.stat().st_size <= _KEPT_DUMP_BYTES:
            with suppress(OSError):
                shutil.move(path, recording)
        path.unlink(missing_ok=True)
    return replace(state, kernels=kernels)


def _in_modules(stack: Stack, modules: list[tuple[int, int, int, str]]) -> Stack:
    return tuple(
        Frame(module=path, offset=frame.offset - bias)
        for frame in stack
        for bias, low, high, path in modules
        if frame.offset is not None and low <= frame.offset < high
    )


def _named(stacks: list[Stack]) -> list[Stack]:
    calls = tuple(Call("", "other", 0, stack=stack) for stack in stacks)
    return [call.stack for call in name_stacks([Process(0, calls=calls)])[0].calls]


def _with_trace(state: ProcessState, path: Path) -> ProcessState:
    """Adds the calls that queued the unfinished work, which pruning might drop."""
    wanted = {work.sequence for work in state.work}
    with mapped(str(path)) as data:
        trace = Trace(data)
        modules = trace.modules()
        process = trace.process(
            detailed=bool(wanted), choose=lambda all: [e for e in all if e.sequence in wanted]
        )
    process = name_stacks([replace(process, allocations=())])[0]
    calls = {call.sequence: call for call in process.calls}
    # Sequence 0 is a launch that has not returned.
    launches = [call for call in process.unfinished if call.kind in ("launch", "graph-launch")]
    calls |= {0: launches[0]} if launches else {}
    threads = state.threads
    if any(frame.offset for stack in threads for frame in stack):
        threads = tuple(_named([_in_modules(stack, modules) for stack in threads]))
    return replace(
        state,
        rank=process.rank if state.rank is None else state.rank,
        work=tuple(replace(work, call=calls.get(work.sequence)) for work in state.work),
        threads=threads,
    )


def _add_references(state: ProcessState, references: References) -> None:
    stacks = [*state.threads, *(work.call.stack for work in state.work if work.call)]
    references.lines.update((f.file, f.line) for stack in stacks for f in user_frames(stack))
    for kernel in state.kernels or ():
        references.lines |= kernel.lines()
        references.kernels.add(short_name(kernel.launch.kernel.signature))
    for call in (work.call for work in state.work):
        if call and (frame := kernel_wrapper(call)):
            references.lines |= lines_around(frame.file, frame.line)


def completed(snapshot: Snapshot, asked: dict[int, str], run: FinishedRun) -> Snapshot:
    """The snapshot with its dumps and traces read.

    `asked` has the processes that were asked for a dump, each with what went wrong.
    """
    states = []
    for state in snapshot.processes:
        if state.pid in asked:
            state = _with_dump(state, asked[state.pid], run.traces, run.folder)
        paths = sorted(run.traces.glob(f"{state.pid}-*.trace"), key=lambda p: p.stat().st_mtime)
        if paths:
            with suppress(*UNREADABLE):  # reading the traces themselves reports that
                state = _with_trace(state, paths[-1])
        _add_references(state, run.references)
        states.append(state)
    return replace(snapshot, processes=tuple(states))
