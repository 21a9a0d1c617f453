"""Asks for GPU core dumps, and gathers them."""

import contextlib
import os
import shutil
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import psutil

from cudadiag.cuda.traps import UNKNOWN_EXCEPTION
from cudadiag.model.gaps import Gap, GapKind
from cudadiag.model.trace import Trap
from cudadiag.read.binary.mapping import UNREADABLE
from cudadiag.recording.tool_files import DUMP_SUFFIX
from cudadiag.runner.process_tree import is_running

KEPT_BYTES = 512 << 20
_SETTLED_SECONDS = 10


def _ask(folder: Path, pid: int) -> bool:
    try:
        # With no reader, a blocking open would wait for ever.
        pipe = os.open(folder / f"{pid}.pipe", os.O_WRONLY | os.O_NONBLOCK)
        with open(pipe, "wb", buffering=0) as stream:
            (folder / f"{pid}.asked").touch()  # or the tracer would take the dump for a fault's
            return bool(stream.write(b"1\n"))
    except OSError:
        return False


def _is_written(folder: Path, pid: int) -> bool:
    """Whether a dump has stopped growing. The abort that should follow does not always come."""
    with contextlib.suppress(OSError):
        status = (folder / f"{pid}{DUMP_SUFFIX}").stat()
        return status.st_size > 0 and time.time() - status.st_mtime > _SETTLED_SECONDS
    return False


def request_dumps(
    folder: Path, processes: list[psutil.Process], gives_up: Callable[[float], bool]
) -> dict[int, str]:
    """Asks for dumps, and returns for each process why its dump may be missing.

    The driver aborts a process once it is dumped. The file appears only near the end, so a slow
    dump looks like one that never comes.
    """
    waiting = [process for process in processes if _ask(folder, process.pid)]
    problems = {p.pid: "" if p in waiting else "the driver offers no core dump" for p in processes}
    started = time.monotonic()
    while waiting := [p for p in waiting if is_running(p) and not _is_written(folder, p.pid)]:
        if gives_up(seconds := time.monotonic() - started):
            late = f"its core dump had not come after {seconds:.0f} s"
            return problems | {process.pid: late for process in waiting}
        time.sleep(0.02)
    return problems


def collect_dumps(source: Path, recording: Path) -> tuple[list[Trap], list[Gap]]:
    """Reads a run's dumps, and moves as many as the limit allows into its recording."""
    from cudadiag.read.dump.evidence import read_trap

    traps, gaps, room = [], [], KEPT_BYTES
    for path in sorted(source.glob(f"*{DUMP_SUFFIX}"), key=lambda path: path.stat().st_mtime):
        try:
            if trap := read_trap(path):
                traps.append(replace(trap, pid=int(path.stem)))
            else:
                gaps.append(GapKind.DUMP_EMPTY.gap(pid=path.stem))
            room -= path.stat().st_size
            if room >= 0:
                shutil.move(path, recording)
        except UNREADABLE as error:
            gaps.append(GapKind.DUMP_UNREADABLE.gap(pid=path.stem, error=error))
    # The tracer leaves such a file as a dump starts.
    begun = {int(path.stem) for path in source.glob("*.faulted")}
    unfinished = sorted(begun - {trap.pid or 0 for trap in traps})
    traps += [Trap(UNKNOWN_EXCEPTION, pid=pid) for pid in unfinished]
    return traps, gaps
