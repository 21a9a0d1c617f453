"""Keeps a run's trace within the size that a recording may have."""

from dataclasses import replace

from cudadiag.model.gaps import Gap, GapKind
from cudadiag.model.trace import Process
from cudadiag.recording.folder import MAX_FILE_BYTES, encode


def _outline(process: Process) -> Process:
    return replace(process, calls=(), unfinished=(), allocations=(), regions=(), variables=())


def _seems_healthy(process: Process) -> bool:
    return process.exited and not any(call.result or call.status for call in process.calls)


def encode_trace(processes: list[Process], limit: int = MAX_FILE_BYTES) -> tuple[bytes, list[Gap]]:
    """Where not all calls fit, those of the processes that met an error come first."""
    parts = [encode(_outline(process)) for process in processes]
    room, left_out = limit - sum(len(part) + 1 for part in parts) - 1, 0
    for at in sorted(range(len(processes)), key=lambda at: _seems_healthy(processes[at])):
        whole = encode(processes[at])
        if (more := len(whole) - len(parts[at])) <= room:
            parts[at], room = whole, room - more
        else:
            left_out += 1
    gaps = [GapKind.TRACE_TOO_LARGE.gap(count=left_out)] if left_out else []
    return b"[" + b",".join(parts) + b"]", gaps
