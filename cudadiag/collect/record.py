"""Runs a program and records the evidence."""

import os
import shutil
import threading
from dataclasses import replace
from pathlib import Path

from cudadiag import __version__
from cudadiag.collect import sanitizer as sanitizers
from cudadiag.collect.ctest import name_tests
from cudadiag.collect.driver import has_driver, probe_driver
from cudadiag.collect.injection import Injection, prepare_injection
from cudadiag.collect.mentions import Mentions, find_mentions
from cudadiag.collect.options import RunOptions
from cudadiag.collect.recording import OUTPUT, TRACE, Manifest, encode, write_manifest
from cudadiag.collect.sanitizer import Sanitizer, SanitizerUnavailableError
from cudadiag.collect.sources import read_sources
from cudadiag.collect.supervise import Execution, supervise
from cudadiag.collect.traces import read_traces
from cudadiag.facts import errors
from cudadiag.model.errors import InputError
from cudadiag.model.evidence import Gap, Run
from cudadiag.model.trace import Process
from cudadiag.parse.trace import rank_in

_MAX_SCANNED_BYTES = 32 << 20


def own_rank() -> int | None:
    """This cudadiag's rank, when a launcher started one for each."""
    return rank_in(dict(os.environ))


def check_program(command: list[str]) -> None:
    program = command[0]
    if shutil.which(program):
        return
    if os.path.isdir(program):
        raise InputError(f"{program} is a folder; give the program to run")
    if os.path.isfile(program) and program.endswith(".py"):
        raise InputError(f"{program} is not executable; run it as `cudadiag run python3 {program}`")
    if os.path.isfile(program):
        advice = (
            f"write ./{program}" if os.access(program, os.X_OK) else f"try `chmod +x {program}`"
        )
        raise InputError(f"{program} cannot be run; {advice}")
    raise InputError(f"{program} was not found; check the path, or build it first")


def _start_of(path: Path) -> str:
    try:
        with path.open(errors="replace") as file:
            return file.read(_MAX_SCANNED_BYTES)
    except OSError:
        return ""


def _pool_gaps(traces: Path) -> list[Gap]:
    notes = dict(
        line.split("\t", 1) for line in _start_of(traces / "pools").splitlines() if "\t" in line
    )
    return [
        Gap(
            f"{framework}'s memory pool stayed on, because {reason}. An overflow that stays inside"
            " the pool was not seen."
        )
        for framework, reason in sorted(notes.items())
    ]


def _stray_gaps(execution: Execution, processes: list[Process]) -> list[Gap]:
    users = [process.pid for process in processes if process.pid in execution.strays]
    text = (
        "was still using CUDA when the command ended, and was stopped. Wait for it in the command."
    )
    return [Gap(f"Process {pid} {text}", blocking=True) for pid in users]


class _Recorder:
    """Runs the program once for each tool, into one recording."""

    def __init__(
        self,
        command: list[str],
        options: RunOptions,
        folder: Path,
        injection: Injection,
        sanitizer: Sanitizer,
    ) -> None:
        self._command, self._options, self._folder = command, options, folder
        self._injection, self._sanitizer = injection, sanitizer
        self.lines: set[tuple[str, int]] = set()
        self.processes: list[Process] = []

    def _execute(self, tool: str, folder: Path, traces: Path, stop: threading.Event) -> Execution:
        options, injection = self._options, self._injection
        prefix = sanitizers.sanitizer_command(
            self._sanitizer, tool, options, folder, injection.tracer
        )
        preload = not self._sanitizer.has("--preload-library")
        environment = injection.environment(traces, keep_pools=options.keep_pools, preload=preload)
        program, *arguments = self._command
        # The sanitizer would read a name that starts with a dash as one of its own options.
        command = [
            *prefix,
            shutil.which(program) or program if program[0] == "-" else program,
            *arguments,
        ]
        log = folder / sanitizers.TEXT_FILE
        return supervise(command, environment, log=log, timeout=options.timeout, stop=stop)

    def _mentions(self, folder: Path, execution: Execution) -> tuple[Mentions, bool]:
        text = _start_of(folder / sanitizers.TEXT_FILE)
        xml = _start_of(folder / sanitizers.XML_FILE)
        mentions = find_mentions(text, xml, execution.output.decode(errors="replace"))
        return mentions, "SUMMARY: 0 " not in text or bool(mentions.kernels)

    def run(self, tool: str, stop: threading.Event) -> Run:
        folder, traces = self._folder / tool, self._injection.folder / tool
        folder.mkdir()
        traces.mkdir()
        execution = self._execute(tool, folder, traces, stop)
        mentions, has_findings = self._mentions(folder, execution)
        troubled = has_findings or execution.status != 0 or execution.ending != "exited"
        processes, gaps = read_traces(traces, mentions, troubled=troubled)
        self.processes = name_tests(processes)
        gaps += [*self._injection.gaps, *_stray_gaps(execution, processes)]
        gaps += _pool_gaps(traces) if processes and tool in ("memcheck", "initcheck") else []
        if filters := sanitizers.filters_in(self._options.sanitizer_args):
            gaps.append(Gap(f"What the sanitizer's {', '.join(filters)} left out was not checked."))
        shutil.rmtree(traces)  # first, since on a full disk this makes room for the rest
        (folder / TRACE).write_bytes(encode(self.processes))
        (folder / OUTPUT).write_bytes(execution.output)
        self.lines |= mentions.lines | _lines_in(self.processes)
        return Run(
            tool, execution.ending, execution.status, round(execution.seconds, 3), tuple(gaps)
        )

    def run_all(self, stop: threading.Event) -> tuple[Run, ...]:
        runs: list[Run] = []
        start_of_input = _input_position()
        for tool in self._options.tools:
            if runs and (runs[-1].ending != "exited" or stop.is_set() or self._context_died()):
                gap = Gap(
                    f"{tool} was not run, because the run before it did not get through.", True
                )
                runs.append(Run(tool, "not-started", gaps=(gap,)))
                continue
            if runs and start_of_input is not None:
                os.lseek(0, start_of_input, os.SEEK_SET)
            runs.append(self.run(tool, stop))
        return tuple(runs)

    def _context_died(self) -> bool:
        results = {call.result for process in self.processes for call in process.calls}
        return any(errors.is_sticky(errors.name_of(result)) for result in results)


def _input_position() -> int | None:
    """Where stdin stands, if it is a file that can be given to the next run again."""
    try:
        return os.lseek(0, 0, os.SEEK_CUR)
    except OSError:
        return None


def _lines_in(processes: list[Process]) -> set[tuple[str, int]]:
    stacks = {id(call.stack): call.stack for process in processes for call in process.all_calls()}
    return {(frame.file, frame.line) for stack in stacks.values() for frame in stack if frame.file}


def record(command: list[str], options: RunOptions, folder: Path, stop: threading.Event) -> None:
    """Fills the empty `folder` with a recording, also of a run that could not start."""
    root = Path.cwd()
    manifest = Manifest(
        cudadiag=__version__, command=tuple(command), root=str(root), rank=own_rank(),
        leaks=options.leaks, runs=(Run(options.tools[0], "not-started"),),
    )  # fmt: skip
    if not has_driver():
        write_manifest(folder, replace(manifest, missing_driver=True))
        return
    try:
        sanitizer = sanitizers.find_sanitizer(options.sanitizer)
    except SanitizerUnavailableError as error:
        write_manifest(folder, replace(manifest, sanitizer_problem=str(error)))
        return
    with prepare_injection() as injection:
        recorder = _Recorder(command, options, folder, injection, sanitizer)
        runs = recorder.run_all(stop)
    saw_nothing = not recorder.processes and runs[0].status != 0 and runs[0].ending == "exited"
    manifest = replace(
        manifest,
        runs=runs,
        sanitizer_version=sanitizer.version,
        driver_result=probe_driver().result if saw_nothing else 0,
        sources=read_sources(recorder.lines, root, confined=False),
    )
    write_manifest(folder, manifest)
