"""Ends a run that has stalled, and takes a snapshot of any run that is cut short."""

from __future__ import annotations

import time
from contextlib import suppress
from typing import TYPE_CHECKING

from cudadiag.checks.hangs.gaps import HangGap
from cudadiag.checks.hangs.stall import ProgressWatch
from cudadiag.model.runs import Ending
from cudadiag.runner.dump_variables import DUMP_PIPE
from cudadiag.runner.launcher import rank_among_many
from cudadiag.runner.monitor import Monitor, Running, seconds_in
from cudadiag.runner.status_line import showing_progress

if TYPE_CHECKING:
    from cudadiag.checks.hangs.types import Snapshot
    from cudadiag.recording.finished_run import FinishedRun


class HangMonitor(Monitor):
    def __init__(self, running: Running) -> None:
        self._running, setup = running, running.setup
        self._progress = ProgressWatch(
            setup.traces, setup.options, running.invocation.environment, running.suspensions
        )
        self._snapshot: Snapshot | None = None
        self._dump_problems: dict[int, str] = {}

    def _live_pids(self) -> set[int]:
        return {process.pid for process in self._running.tree.program(search_strays=True)}

    def poll(self, elapsed: float, *, has_faulted: bool) -> Ending | None:
        self._progress.request_checks(elapsed, has_faulted=has_faulted)
        return "stalled" if self._progress.has_stalled(self._live_pids) else None

    def _can_dump(self, *, was_interrupted: bool) -> bool:
        # A launcher that ends a job soon kills what is left of it, recordings and all.
        is_hurried = was_interrupted and rank_among_many() is not None
        invocation = self._running.invocation
        return DUMP_PIPE in invocation.environment and not invocation.log and not is_hurried

    def before_ending(self, ending: Ending, seconds: float) -> None:
        """Takes the snapshot. A second Ctrl-C gives up on a slow dump."""
        running = self._running
        traces, interruption = running.setup.traces, running.interruption
        with suppress(OSError):
            # Tells the tracer that a Ctrl-C reached cudadiag too, which will end the program.
            (traces / "looking").touch()
        from cudadiag.checks.hangs.snapshot import SnapshotTaker
        from cudadiag.checks.hangs.types import Snapshot

        program = running.tree.program(search_strays=True)
        running.suspensions.look_at(program)
        resumed = int(running.suspensions.resumed * 1e9)
        empty = Snapshot(
            time.time_ns(), round(seconds, 3), is_stall=ending == "stalled", resumed=resumed
        )
        was_interrupted, interruption.is_asked = interruption.is_asked, False
        can_dump = self._can_dump(was_interrupted=was_interrupted)
        taker = SnapshotTaker(traces, program, self._progress, can_dump=can_dump)
        patience = seconds_in("CUDADIAG_DUMP_SECONDS", 25 if was_interrupted else 90)
        try:
            with showing_progress("looking at the program before ending it"):
                self._snapshot, self._dump_problems = taker.take(
                    empty, lambda waited: interruption.is_asked or waited > patience
                )
        finally:
            interruption.is_asked |= was_interrupted

    def gather(self, run: FinishedRun) -> None:
        if self._snapshot is None:
            return
        from cudadiag.checks.hangs.recording import completed
        from cudadiag.checks.hangs.types import SNAPSHOT

        run.attach(SNAPSHOT, completed(self._snapshot, self._dump_problems, run))
        if self._snapshot.is_stall:
            seconds = self._running.setup.options.of_checks["stall"]
            run.gaps.append(HangGap.STALLED.gap(seconds=f"{seconds:g}"))
