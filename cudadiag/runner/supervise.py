"""Runs a command to its end, or ends it."""

import os
import resource
import signal
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from cudadiag.model.evidence import Ending
from cudadiag.runner.injection import MARKER
from cudadiag.runner.modes.base import Invocation
from cudadiag.runner.process_tree import ProcessTree
from cudadiag.runner.program import check_refusal
from cudadiag.runner.relay import Relay
from cudadiag.runner.watch import LogWatch, current_waits

_LOOK_INTERVAL = 0.5
_QUIET_SECONDS = 3.0
_STUCK_AFTER_FORK_SECONDS = 2.0
_FLOOD_REPORTS, _FLOOD_SECONDS = 900, 5.0


@dataclass(frozen=True, slots=True)
class Execution:
    """`strays` are the processes that outlived the command and had to be ended.

    `flooders` were ended while the sanitizer was still counting their faults.
    """

    ending: Ending
    status: int
    seconds: float
    output: bytes
    strays: tuple[int, ...] = ()
    flooders: tuple[int, ...] = ()


@contextmanager
def catching_signals() -> Iterator[threading.Event]:
    """Turns Ctrl-C, SIGTERM and SIGHUP into a flag, so that there is still a report."""
    stop = threading.Event()
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    in_main = threading.current_thread() is threading.main_thread()
    # An ignored signal, as under nohup, stays ignored, for the program too.
    caught = [n for n in numbers if in_main and signal.getsignal(n) != signal.SIG_IGN]
    previous = {number: signal.signal(number, lambda *_: stop.set()) for number in caught}
    try:
        yield stop
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def _hang_seconds() -> float:
    """How long the sanitizer may be silent with no program left to check."""
    try:
        return float(os.environ.get("CUDADIAG_HANG_SECONDS", "60"))
    except ValueError:
        return 60


class _Watchdog:
    """Decides, now and then, whether the sanitizer is stuck, and shows progress."""

    def __init__(self, tree: ProcessTree, relay: Relay, log: Path | None, traces: Path) -> None:
        self._tree, self._relay = tree, relay
        self._log = LogWatch(log) if log else None
        self._traces = traces
        self._last_report = self._last_life = time.monotonic()
        self.flooders: list[int] = []

    def _check_sanitizer(self, log: LogWatch) -> Ending | None:
        now, program = time.monotonic(), {process.pid: process for process in self._tree.program()}
        if log.has_grown():
            self._last_report = now
        self._last_life = now if program else max(self._last_life, self._last_report)
        if now - self._last_life > _hang_seconds():
            return "hung"
        waits = current_waits(self._traces, program)
        if any(w.forked_after_init and w.seconds > _STUCK_AFTER_FORK_SECONDS for w in waits):
            return "stuck-after-fork"
        # Past its print limit the sanitizer still counts each faulting thread, for minutes if
        # there are many, while the program waits for that kernel.
        if log.bad_accesses >= _FLOOD_REPORTS and now - self._last_report > _FLOOD_SECONDS:
            for wait in (w for w in waits if w.seconds > _FLOOD_SECONDS):
                self.flooders.append(wait.pid)
                with suppress(psutil.Error):
                    program[wait.pid].kill()
        return None

    def look(self, elapsed: float) -> Ending | None:
        ending = self._check_sanitizer(self._log) if self._log else None
        status = f"cudadiag: running for {int(elapsed) // 60}:{int(elapsed) % 60:02}"
        reports = f", {self._log.reports:,} sanitizer reports so far" if self._log else ""
        self._relay.show_status(status + reports, _QUIET_SECONDS)
        return ending


def _wait(
    process: subprocess.Popen[bytes],
    watchdog: _Watchdog,
    timeout: float | None,
    stop: threading.Event,
) -> Ending:
    started = last_look = time.monotonic()
    while process.poll() is None and not stop.is_set():
        now = time.monotonic()
        if timeout is not None and now - started > timeout:
            return "timed-out"
        if now - last_look >= _LOOK_INTERVAL:
            last_look = now
            if ending := watchdog.look(now - started):
                return ending
        time.sleep(0.01)
    return "interrupted" if stop.is_set() else "exited"


def supervise(invocation: Invocation, *, timeout: float | None, stop: threading.Event) -> Execution:
    command, environment, log = invocation.command, invocation.environment, invocation.log
    relay = Relay()
    started = time.monotonic()
    try:
        # It stays in our process group and keeps inherited descriptors, as job control, `make`
        # and MPI launchers expect.
        process = subprocess.Popen(
            command, env=environment, stdout=relay.stdout, stderr=relay.stderr, close_fds=False
        )
    except OSError as error:
        check_refusal(command[0], error)
        raise
    finally:
        relay.start()
    if invocation.aborts:
        # The driver aborts after a GPU core dump, which could also dump all of the host's memory.
        with suppress(OSError):
            resource.prlimit(
                process.pid, resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1])
            )
    tree = ProcessTree(process.pid, environment[MARKER], under_sanitizer=log is not None)
    watchdog = _Watchdog(tree, relay, log, Path(environment[MARKER]))
    try:
        ending = _wait(process, watchdog, timeout, stop)
        seconds = time.monotonic() - started
        strays = tree.program(search_strays=True) if ending == "exited" else []
    finally:
        if tree.members(search_strays=True):
            tree.end()
    status = process.wait()
    output = relay.finish(patience=None if ending == "exited" else 2)
    flooders = tuple(dict.fromkeys(watchdog.flooders))
    return Execution(ending, status, seconds, output, tuple(p.pid for p in strays), flooders)
