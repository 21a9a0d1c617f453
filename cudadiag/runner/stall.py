"""Tells from the tracer's progress files whether the GPU has stopped finishing its work."""

import time
from collections.abc import Iterable
from pathlib import Path

from cudadiag.model.hangs import Work
from cudadiag.read.trace.progress import Progress, read_progress

WATCH_PROGRESS = {"CUDADIAG_WATCH_PROGRESS": "1"}


def progress_of(traces: Path, pid: int, *, launches_block: bool) -> Progress | None:
    """Where a launch returns only once its kernel has ended, that call is the work."""
    progress = read_progress(traces, pid)
    if progress is None or progress.work or not (launches_block and progress.launching):
        return progress
    now = time.time()
    work = Work("kernel", 0, now - progress.launching)
    return Progress(now, progress.launching, progress.launching, (work,))


def is_stalled(processes: Iterable[Progress], seconds: float) -> bool:
    """One process's progress counts for all, since the others may rightly be waiting for it."""
    watched = list(processes)
    moved = max((progress.moved for progress in watched), default=0)
    # A host function holds up its stream, but gives the GPU nothing to do.
    return any(
        progress.checked - moved >= seconds
        for progress in watched
        if progress.work and progress.work[0].kind != "host-function"
    )
