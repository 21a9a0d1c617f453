"""Runs the program once for each tool, and records each run."""

import os
import shutil
import threading
from dataclasses import replace
from pathlib import Path

from cudadiag.cuda import errors
from cudadiag.host.sanitizer import Sanitizer
from cudadiag.model.evidence import Gap, Run
from cudadiag.model.tools import FAST
from cudadiag.model.trace import Process, distinct_stacks
from cudadiag.recording.folder import (
    OUTPUT,
    TEXT_FILE,
    TRACE,
    TRAPS,
    XML_FILE,
    encode,
)
from cudadiag.recording.log_limits import shorten_logs, start_of
from cudadiag.recording.mentions import find_mentions
from cudadiag.recording.traces import read_traces
from cudadiag.runner.core_dumps import collect_dumps, dump_variables
from cudadiag.runner.ctest import name_tests
from cudadiag.runner.injection import Injection, pool_gaps
from cudadiag.runner.options import RunOptions
from cudadiag.runner.sanitizer import filters_in, sanitizer_command
from cudadiag.runner.supervise import Execution, supervise

# The other tools gain nothing from turning pools off.
_HINDERED_BY_POOLS = ("memcheck", "initcheck")


def _stopped_process_gaps(execution: Execution, processes: list[Process]) -> list[Gap]:
    users = [process.pid for process in processes if process.pid in execution.strays]
    text = "was still using CUDA when the command ended, and was stopped. Wait for it."
    flood = "was stopped, because its kernel was still faulting long after the cause was clear."
    return [
        *(Gap(f"Process {pid} {text}", blocking=True) for pid in users),
        *(Gap(f"Process {pid} {flood}", blocking=True) for pid in execution.flooders),
    ]


def _input_position() -> int | None:
    """Where stdin stands, if it is a file that can be given to the next run again."""
    try:
        return os.lseek(0, 0, os.SEEK_CUR)
    except OSError:
        return None


class Recorder:
    """With no sanitizer, the run is a fast one. `lines` gathers the source lines to keep."""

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

    def _under_sanitizer(
        self, sanitizer: Sanitizer, tool: str, traces: Path
    ) -> tuple[list[str], dict[str, str]]:
        """The command and its environment."""
        options, injection = self._options, self._injection
        prefix = sanitizer_command(sanitizer, tool, options, self._folder / tool, injection.tracer)
        # The sanitizer would give the program its full path as argv[0], which makes Open MPI change
        # PATH. `env` keeps the name, but would take one with `=` for a variable.
        starter = [] if "=" in self._command[0] else ["/usr/bin/env", "--"]
        environment = injection.environment(
            traces,
            keep_pools=options.keep_pools or tool not in _HINDERED_BY_POOLS,
            preload=not sanitizer.has("--preload-library"),
        )
        environment |= injection.keeping_empty_variables()
        return [*prefix, *starter, *self._command], environment

    def _execute(self, tool: str, traces: Path, stop: threading.Event) -> Execution:
        if self._sanitizer:
            command, environment = self._under_sanitizer(self._sanitizer, tool, traces)
            log = self._folder / tool / TEXT_FILE
        else:
            command, log = self._command, None
            environment = self._injection.environment(traces, keep_pools=True, preload=True)
            environment |= dump_variables(traces)
        return supervise(command, environment, log=log, timeout=self._options.timeout, stop=stop)

    def _setup_gaps(self, tool: str, traces: Path) -> list[Gap]:
        gaps = list(self._injection.gaps)
        if tool in _HINDERED_BY_POOLS:
            gaps += pool_gaps(traces)
        if filters := filters_in(self._options.sanitizer_args):
            gaps.append(Gap(f"What the sanitizer's {', '.join(filters)} left out was not checked."))
        return gaps

    def _run(self, tool: str, stop: threading.Event) -> Run:
        folder, traces = self._folder / tool, self._injection.folder / tool
        folder.mkdir()
        traces.mkdir()
        execution = self._execute(tool, traces, stop)
        text, output = start_of(folder / TEXT_FILE), execution.output.decode(errors="replace")
        mentions = find_mentions(text, start_of(folder / XML_FILE), output)
        traps, gaps = collect_dumps(traces, folder) if tool == FAST else ([], shorten_logs(folder))
        for trap in traps:
            mentions.add(trap.stack)
        # A fast run is judged from its trace, so that is always read in full.
        has_findings = tool == FAST or "SUMMARY: 0 " not in text or bool(mentions.kernels)
        troubled = has_findings or execution.status != 0 or execution.ending != "exited"
        processes, trace_gaps = read_traces(traces, mentions, troubled=troubled)
        # With no sanitizer, nothing else watched an untraced process's calls.
        gaps += [replace(gap, blocking=tool == FAST) for gap in trace_gaps]
        gaps += self._setup_gaps(tool, traces) + _stopped_process_gaps(execution, processes)
        self.processes = name_tests(processes)
        shutil.rmtree(traces)  # first, since on a full disk this makes room for the rest
        (folder / TRACE).write_bytes(encode(self.processes))
        (folder / OUTPUT).write_bytes(execution.output)
        if tool == FAST:
            (folder / TRAPS).write_bytes(encode(traps))
        frames = (frame for stack in distinct_stacks(processes).values() for frame in stack)
        self.lines |= mentions.lines | {(frame.file, frame.line) for frame in frames}
        seconds = round(execution.seconds, 3)
        return Run(tool, execution.ending, execution.status, seconds, tuple(gaps))

    def _context_died(self) -> bool:
        calls = (call for process in self.processes for call in process.calls)
        return any(errors.is_sticky_result(call.result) for call in calls)

    def run_all(self, stop: threading.Event) -> tuple[Run, ...]:
        runs: list[Run] = []
        start_of_input = _input_position()
        for tool in self._options.tools:
            if runs and (runs[-1].ending != "exited" or stop.is_set() or self._context_died()):
                text = f"{tool} was not run, because the run before it did not get through."
                runs.append(Run(tool, "not-started", gaps=(Gap(text, blocking=True),)))
                continue
            if runs and start_of_input is not None:
                os.lseek(0, start_of_input, os.SEEK_SET)
            runs.append(self._run(tool, stop))
        return tuple(runs)
