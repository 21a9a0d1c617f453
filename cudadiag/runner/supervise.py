"""Runs a command to its end, or ends it."""

from __future__ import annotations

import os
import resource
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass

import psutil

from cudadiag.model.runs import CUT_SHORT, Ending
from cudadiag.runner.forwarding import Forwarder, forget_caught_signals, with_inherited_signals
from cudadiag.runner.injection import MARKER
from cudadiag.runner.interruption import Interruption
from cudadiag.runner.mode import Invocation, Setup
from cudadiag.runner.monitor import Monitor, Running, seconds_in
from cudadiag.runner.process_tree import ProcessTree
from cudadiag.runner.program import check_refusal
from cudadiag.runner.reaper import Reaper
from cudadiag.runner.relay import Relay
from cudadiag.runner.sanitizer import print_limit
from cudadiag.runner.status_line import status_text
from cudadiag.runner.suspension import Suspensions
from cudadiag.runner.watch import LogWatch, current_waits

_POLL_SECONDS = 0.5
_QUIET_SECONDS = 3.0
_STRAY_SECONDS = 1.5
_STUCK_AFTER_FORK_SECONDS = 2.0
_FLOOD_SHARE, _FLOOD_SECONDS = 0.9, 5.0


@dataclass(frozen=True, slots=True)
class Supervision:
    """What ends the program when cudadiag is asked to stop, and when it is killed.

    `chores` are done one by one while the program runs, as far as it leaves time for them.
    """

    interruption: Interruption
    reaper: Reaper
    chores: Iterator[Callable[[], object]]


@dataclass(frozen=True, slots=True)
class Execution:
    """`strays` outlived the command; `stopped` names those of them that had to be ended.

    `flooders` were ended while the sanitizer was still counting their faults. `lost_output` says
    why a stream could not be written. There is no `status` if something else took it.
    """

    ending: Ending
    status: int | None
    seconds: float
    output: bytes
    strays: set[int]
    stopped: dict[int, str]
    flooders: tuple[int, ...]
    lost_output: dict[str, str]
    monitors: list[Monitor]


class _Watchdog:
    """Decides, now and then, whether the run is stuck, and shows progress."""

    def __init__(self, running: Running, relay: Relay) -> None:
        self._tree, self._relay, self._traces = running.tree, relay, running.setup.traces
        self._log = LogWatch(running.invocation.log) if running.invocation.log else None
        self.suspensions = running.suspensions
        self.monitors = list(
            filter(None, (check.monitor(running) for check in running.setup.checks))
        )
        self._last_report = self._last_life = 0.0
        self._flood = _FLOOD_SHARE * print_limit(running.setup.options)
        self.flooders: list[int] = []

    def _check_sanitizer(
        self, log: LogWatch, program: dict[int, psutil.Process], now: float
    ) -> Ending | None:
        if log.has_grown():
            self._last_report = now
        self._last_life = now if program else max(self._last_life, self._last_report)
        # The sanitizer is silent, with no program left to check.
        if now - self._last_life > seconds_in("CUDADIAG_HANG_SECONDS", 60):
            return "hung"
        waits = current_waits(self._traces, program, self.suspensions.resumed)
        if any(w.forked_after_init and w.seconds > _STUCK_AFTER_FORK_SECONDS for w in waits):
            return "stuck-after-fork"
        # Past its print limit the sanitizer still counts each faulting thread, for minutes if
        # there are many, while the program waits for that kernel.
        if log.bad_accesses >= self._flood and now - self._last_report > _FLOOD_SECONDS:
            for wait in (w for w in waits if w.seconds > _FLOOD_SECONDS):
                self.flooders.append(wait.pid)
                with suppress(psutil.Error):
                    program[wait.pid].kill()
        return None

    def poll(self, elapsed: float) -> Ending | None:
        """`elapsed` leaves out the time for which cudadiag was suspended."""
        program = {process.pid: process for process in self._tree.program()}
        self.suspensions.look_at(program.values())
        ending = self._check_sanitizer(self._log, program, elapsed) if self._log else None
        has_faulted = bool(self._log and self._log.bad_accesses)
        for monitor in self.monitors:
            ending = ending or monitor.poll(elapsed, has_faulted=has_faulted)
        status = status_text("running", elapsed)
        reports = f", {self._log.reports:,} sanitizer reports so far" if self._log else ""
        self._relay.show_status(status + reports, _QUIET_SECONDS)
        return ending


class _Command:
    """The process that cudadiag starts. `Popen` would take a status that is lost for 0."""

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        self._process = process
        self.status: int | None = None

    def has_ended(self, *, wait: bool = False) -> bool:
        if self._process.returncode is not None:
            return True
        try:
            pid, status = os.waitpid(self._process.pid, 0 if wait else os.WNOHANG)
        except ChildProcessError:
            self._process.returncode = 0
            return True
        if pid:
            self.status = self._process.returncode = os.waitstatus_to_exitcode(status)
        return bool(pid)


def _work_or_pause(chores: Iterator[Callable[[], object]]) -> None:
    # A failure must not end the program. It comes again if the chore's result is ever needed.
    with suppress(Exception):
        next(chores, lambda: time.sleep(0.01))()


def _wait(
    command: _Command,
    watchdog: _Watchdog,
    forwarder: Forwarder,
    timeout: float | None,
    supervision: Supervision,
) -> Ending:
    started, last_poll, interruption = time.monotonic(), 0.0, supervision.interruption
    while not command.has_ended() and not interruption.is_asked:
        forwarder.forward()
        watchdog.suspensions.take_turn()
        elapsed = time.monotonic() - started - watchdog.suspensions.seconds
        if timeout is not None and elapsed > timeout:
            return "timed-out"
        if elapsed - last_poll >= _POLL_SECONDS:
            last_poll = elapsed
            if ending := watchdog.poll(elapsed):
                return ending
        _work_or_pause(supervision.chores)
    return "interrupted" if interruption.is_asked else "exited"


def _start(invocation: Invocation, relay: Relay, stdin: int | None) -> subprocess.Popen[bytes]:
    command = with_inherited_signals(invocation.command, under_sanitizer=bool(invocation.log))
    forget_caught_signals()
    try:
        # It stays in our process group and keeps inherited descriptors, as job control, `make`
        # and MPI launchers expect.
        process = subprocess.Popen(
            command, env=invocation.environment, close_fds=False,
            stdin=stdin, stdout=relay.stdout, stderr=relay.stderr,
        )  # fmt: skip
    except OSError as error:
        check_refusal(command[0], error)
        raise
    finally:
        relay.start()
    if invocation.forbids_core:
        with suppress(OSError):
            resource.prlimit(
                process.pid, resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1])
            )
    return process


def supervise(
    invocation: Invocation, setup: Setup, supervision: Supervision, *, stdin: int | None
) -> Execution:
    marker, log, relay = invocation.environment[MARKER], invocation.log, Relay()
    started, interruption = time.monotonic(), supervision.interruption
    supervision.reaper.will_end(marker)
    with interruption.program_running():
        process = _start(invocation, relay, stdin)
        command, root = _Command(process), None
        with suppress(psutil.NoSuchProcess):
            root = psutil.Process(process.pid)
        supervision.reaper.will_end(marker, root)
        tree = ProcessTree(root, marker, under_sanitizer=log is not None)
        running = Running(setup, invocation, tree, Suspensions(setup.traces), interruption)
        watchdog = _Watchdog(running, relay)
        try:
            with closing(Forwarder(tree)) as forwarder:
                ending = _wait(command, watchdog, forwarder, setup.options.timeout, supervision)
            watchdog.suspensions.take_turn()
            seconds = time.monotonic() - started - watchdog.suspensions.seconds
            for monitor in watchdog.monitors if ending in CUT_SHORT else ():
                monitor.before_ending(ending, seconds)
            exited = ending == "exited"
            strays, stopped = tree.wait_for_strays(_STRAY_SECONDS) if exited else (set(), {})
        finally:
            if tree.members(search_strays=True):
                tree.end()
    command.has_ended(wait=True)
    status = command.status
    output = relay.finish(patience=None if exited else 2)
    flooders = tuple(dict.fromkeys(watchdog.flooders))
    return Execution(
        ending,
        status,
        seconds,
        output,
        strays,
        stopped,
        flooders,
        relay.failures,
        watchdog.monitors,
    )
