"""Runs the program once for each tool, and records each run."""

import os
import shutil
import threading
from dataclasses import replace
from pathlib import Path

from cudadiag.collect import sanitizer as sanitizers
from cudadiag.collect.core_dumps import collect_dumps, dump_variables
from cudadiag.collect.ctest import name_tests
from cudadiag.collect.injection import Injection
from cudadiag.collect.mentions import find_mentions
from cudadiag.collect.options import RunOptions
from cudadiag.collect.recording import MAX_FILE_BYTES, OUTPUT, TRACE, TRAPS, encode
from cudadiag.collect.sanitizer import Sanitizer
from cudadiag.collect.supervise import Execution, supervise
from cudadiag.collect.traces import read_traces
from cudadiag.facts import errors
from cudadiag.facts.names import short_name
from cudadiag.model.evidence import FAST, Gap, Run
from cudadiag.model.trace import Process

_MAX_SCANNED_BYTES = 32 << 20
_SUMMARY_BYTES = 1 << 16


def _start_of(path: Path) -> str:
    try:
        with path.open(errors="replace") as file:
            return file.read(_MAX_SCANNED_BYTES)
    except OSError:
        return ""


def _shorten_logs(folder: Path) -> list[Gap]:
    """With no print limit, the sanitizer can write more than a recording may hold."""
    text, xml = folder / sanitizers.TEXT_FILE, folder / sanitizers.XML_FILE
    if xml.exists() and xml.stat().st_size > MAX_FILE_BYTES:
        xml.unlink()  # the text has the same findings
    if not text.exists() or text.stat().st_size <= MAX_FILE_BYTES:
        return []
    with text.open("r+b") as file:
        file.seek(-_SUMMARY_BYTES, os.SEEK_END)
        ending = file.read()
        file.seek(MAX_FILE_BYTES - _SUMMARY_BYTES)
        file.write(ending)
        file.truncate()
    return [
        Gap(f"Only the first {MAX_FILE_BYTES >> 20} MB of the sanitizer's log were read.", True)
    ]


def _pool_gaps(traces: Path) -> list[Gap]:
    lines = _start_of(traces / "pools").splitlines()
    notes = dict(line.split("\t", 1) for line in lines if "\t" in line)
    unseen = "An overflow that stays inside the pool was not seen."
    return [
        Gap(f"{name}'s memory pool stayed on, because {reason}. {unseen}")
        for name, reason in sorted(notes.items())
    ]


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

    def _execute(self, tool: str, folder: Path, traces: Path, stop: threading.Event) -> Execution:
        options, injection, sanitizer = self._options, self._injection, self._sanitizer
        if sanitizer is None:
            environment = injection.environment(
                traces, keep_pools=True, preload=True
            ) | dump_variables(traces)
            return supervise(
                self._command, environment, log=None, timeout=options.timeout, stop=stop
            )
        prefix = sanitizers.sanitizer_command(sanitizer, tool, options, folder, injection.tracer)
        # The other tools gain nothing from turning pools off.
        keep_pools = options.keep_pools or tool not in ("memcheck", "initcheck")
        preload = not sanitizer.has("--preload-library")
        environment = injection.environment(traces, keep_pools=keep_pools, preload=preload)
        environment |= injection.keeping_empty_variables()
        # The sanitizer would give the program its full path as argv[0], which makes Open MPI change
        # PATH. `env` keeps the name, but would take one with `=` for a variable.
        starter = [] if "=" in self._command[0] else ["/usr/bin/env", "--"]
        log = folder / sanitizers.TEXT_FILE
        return supervise(
            [*prefix, *starter, *self._command],
            environment,
            log=log,
            timeout=options.timeout,
            stop=stop,
        )

    def _setup_gaps(self, tool: str, traces: Path) -> list[Gap]:
        gaps = list(self._injection.gaps)
        if tool in ("memcheck", "initcheck"):
            gaps += _pool_gaps(traces)
        if filters := sanitizers.filters_in(self._options.sanitizer_args):
            gaps.append(Gap(f"What the sanitizer's {', '.join(filters)} left out was not checked."))
        return gaps

    def _run(self, tool: str, stop: threading.Event) -> Run:
        folder, traces = self._folder / tool, self._injection.folder / tool
        folder.mkdir()
        traces.mkdir()
        execution = self._execute(tool, folder, traces, stop)
        text, xml = (
            _start_of(folder / name) for name in (sanitizers.TEXT_FILE, sanitizers.XML_FILE)
        )
        mentions = find_mentions(text, xml, execution.output.decode(errors="replace"))
        traps, gaps = collect_dumps(traces, folder) if tool == FAST else ([], _shorten_logs(folder))
        for trap in traps:
            mentions.lines.update((frame.file, frame.line) for frame in trap.stack)
            mentions.kernels.update(short_name(frame.function) for frame in trap.stack)
        # A fast run is judged from its trace, so that is always read in full.
        has_findings = tool == FAST or "SUMMARY: 0 " not in text or bool(mentions.kernels)
        troubled = has_findings or execution.status != 0 or execution.ending != "exited"
        processes, trace_gaps = read_traces(traces, mentions, troubled=troubled)
        if tool == FAST:  # with no sanitizer, nothing else watched an untraced process's calls
            trace_gaps = [replace(gap, blocking=True) for gap in trace_gaps]
        self.processes = name_tests(processes)
        gaps += [
            *trace_gaps,
            *self._setup_gaps(tool, traces),
            *_stopped_process_gaps(execution, processes),
        ]

        shutil.rmtree(traces)  # first, since on a full disk this makes room for the rest
        (folder / TRACE).write_bytes(encode(self.processes))
        (folder / OUTPUT).write_bytes(execution.output)
        if tool == FAST:
            (folder / TRAPS).write_bytes(encode(traps))
        stacks = {
            id(call.stack): call.stack for process in processes for call in process.all_calls()
        }
        self.lines |= mentions.lines | {
            (f.file, f.line) for stack in stacks.values() for f in stack
        }
        return Run(
            tool, execution.ending, execution.status, round(execution.seconds, 3), tuple(gaps)
        )

    def _context_died(self) -> bool:
        results = {call.result for process in self.processes for call in process.calls}
        return any(errors.is_sticky(errors.name_of(result)) for result in results)

    def run_all(self, stop: threading.Event) -> tuple[Run, ...]:
        runs: list[Run] = []
        start_of_input = _input_position()
        for tool in self._options.tools:
            if runs and (runs[-1].ending != "exited" or stop.is_set() or self._context_died()):
                gap = Gap(
                    f"{tool} was not run, because the run before it did not get through.",
                    blocking=True,
                )
                runs.append(Run(tool, "not-started", gaps=(gap,)))
                continue
            if runs and start_of_input is not None:
                os.lseek(0, start_of_input, os.SEEK_SET)
            runs.append(self._run(tool, stop))
        return tuple(runs)
