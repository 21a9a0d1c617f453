"""Runs the program once for each mode, and records each run."""

import os
import shutil
import threading
from pathlib import Path

from cudadiag.cuda import errors
from cudadiag.host.sanitizer import Sanitizer
from cudadiag.model.evidence import Run
from cudadiag.model.gaps import Gap, GapKind
from cudadiag.model.trace import Process, distinct_stacks
from cudadiag.recording.folder import OUTPUT, TRACE, encode
from cudadiag.recording.mentions import Mentions
from cudadiag.recording.traces import read_traces
from cudadiag.runner.ctest import name_tests
from cudadiag.runner.hook_notes import hook_gaps
from cudadiag.runner.injection import Injection
from cudadiag.runner.modes import modes_for
from cudadiag.runner.modes.base import Mode, Setup
from cudadiag.runner.options import RunOptions
from cudadiag.runner.supervise import Execution, supervise


def _stopped_process_gaps(execution: Execution, processes: list[Process]) -> list[Gap]:
    users = [process.pid for process in processes if process.pid in execution.strays]
    return [
        *(GapKind.STRAY_STOPPED.gap(pid=pid) for pid in users),
        *(GapKind.FLOOD_STOPPED.gap(pid=pid) for pid in execution.flooders),
    ]


def _input_position() -> int | None:
    """Where stdin stands, if it is a file that can be given to the next run again."""
    try:
        return os.lseek(0, 0, os.SEEK_CUR)
    except OSError:
        return None


class Recorder:
    """`lines` gathers the source lines to keep."""

    def __init__(
        self,
        command: list[str],
        options: RunOptions,
        folder: Path,
        injection: Injection,
        sanitizer: Sanitizer | None,
    ) -> None:
        self._command, self._options, self._folder = command, options, folder
        self._injection, self._sanitizer = injection, sanitizer
        self.lines: set[tuple[str, int]] = set()
        self.processes: list[Process] = []

    def _run(self, mode: Mode, stop: threading.Event) -> Run:
        folder, traces = self._folder / mode.name, self._injection.folder / mode.name
        folder.mkdir()
        traces.mkdir()
        setup = Setup(
            self._command, self._options, self._injection, self._sanitizer, folder, traces
        )
        execution = supervise(mode.invocation(setup), timeout=self._options.timeout, stop=stop)
        mentions = Mentions()
        mentions.add_output(execution.output.decode(errors="replace"))
        gathered = mode.gather(setup, mentions)
        troubled = gathered.needs_calls or execution.status != 0 or execution.ending != "exited"
        processes, trace_gaps = read_traces(traces, mentions, troubled=troubled)
        gaps = [*gathered.gaps, *trace_gaps, *self._injection.gaps]
        gaps += hook_gaps(traces, processes, pools_matter=mode.hindered_by_pools)
        gaps += _stopped_process_gaps(execution, processes)
        self.processes = name_tests(processes)
        shutil.rmtree(traces)  # first, since on a full disk this makes room for the rest
        (folder / TRACE).write_bytes(encode(self.processes))
        (folder / OUTPUT).write_bytes(execution.output)
        frames = (frame for stack in distinct_stacks(processes).values() for frame in stack)
        self.lines |= mentions.lines | {(frame.file, frame.line) for frame in frames}
        seconds = round(execution.seconds, 3)
        return Run(mode.name, execution.ending, execution.status, seconds, tuple(gaps))

    def _context_died(self) -> bool:
        calls = (call for process in self.processes for call in process.calls)
        return any(errors.is_sticky_result(call.result) for call in calls)

    def run_all(self, stop: threading.Event) -> tuple[Run, ...]:
        runs: list[Run] = []
        start_of_input = _input_position()
        for mode in modes_for(self._options):
            if runs and (runs[-1].ending != "exited" or stop.is_set() or self._context_died()):
                skipped = GapKind.TOOL_SKIPPED.gap(tool=mode.name)
                runs.append(Run(mode.name, "not-started", gaps=(skipped,)))
                continue
            if runs and start_of_input is not None:
                os.lseek(0, start_of_input, os.SEEK_SET)
            runs.append(self._run(mode, stop))
        return tuple(runs)
