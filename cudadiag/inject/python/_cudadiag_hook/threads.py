"""Has faulthandler write each thread's lines when runner/host_threads.py asks.

It needs neither the interpreter's lock nor ptrace.
"""

from __future__ import annotations

import faulthandler
import fcntl
import os

_SIGSTKFLT = 16  # which Linux never sends
_OUT_OF_THE_WAY = 200  # a program may count on getting the lowest descriptors


def answer_signal() -> None:
    """Forked children share the file, so the processes are asked one at a time."""
    folder = os.environ.get("CUDADIAG_TRACE_DIR", "")
    try:
        flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND
        file = os.open(os.path.join(folder, "python-threads"), flags, 0o600) if folder else None
    except OSError:
        return  # the run has ended
    if file is None:
        return
    try:
        kept = fcntl.fcntl(file, fcntl.F_DUPFD_CLOEXEC, _OUT_OF_THE_WAY)
    finally:
        os.close(file)
    faulthandler.register(_SIGSTKFLT, kept, all_threads=True)
