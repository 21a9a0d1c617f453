"""A way to run the program: its command and environment, what to gather, and what it covers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from cudadiag.model.coverage import Coverage, Covered
from cudadiag.model.gaps import AnyGapKind, Gap, GapKind

if TYPE_CHECKING:
    from cudadiag.check import Check
    from cudadiag.host.sanitizer import Sanitizer
    from cudadiag.model.evidence import Evidence
    from cudadiag.model.report import Report
    from cudadiag.model.runs import Run
    from cudadiag.model.trace import Process
    from cudadiag.recording.finished_run import FinishedRun
    from cudadiag.recording.folder import Recording
    from cudadiag.runner.injection import Injection
    from cudadiag.runner.options import RunOptions


@dataclass(frozen=True, slots=True)
class Step:
    """One planned run. With `is_wanted`, the report of the runs before decides if it is made."""

    mode: Mode
    options: RunOptions
    is_wanted: Callable[[Report], bool] | None = None


@dataclass(frozen=True, slots=True)
class Setup:
    """One execution. `folder` is its part of the recording; the program writes to `traces`.

    `resources` are released once the run is recorded, or has failed to be.
    """

    program: list[str]
    options: RunOptions
    checks: tuple[Check, ...]
    injection: Injection
    sanitizer: Sanitizer | None
    folder: Path
    traces: Path
    resources: ExitStack = field(default_factory=ExitStack)


@dataclass(frozen=True, slots=True)
class Invocation:
    """`log` is the sanitizer's, if `command` starts one. `forbids_core` is for core files."""

    command: list[str]
    environment: dict[str, str]
    log: Path | None = None
    forbids_core: bool = False


class Mode(ABC):
    name: str
    """Also its folder in a recording, so it is permanent."""
    covered: Covered
    is_tool = True
    """Whether `--tool NAME` asks for it. If not, its check has a switch of its name."""
    subject = ""
    """What a tool looks for, as it reads after "Not checked:"."""
    limits: tuple[AnyGapKind, ...] = ()
    """The gaps that a complete run of a stronger mode closes."""
    closer_look = ""
    demo_cause = ""
    """The cause whose example `cudadiag demo NAME` runs in this mode, if there is such a demo."""
    needs_sanitizer = False
    needs_sanitizer_library = False
    """Whether it uses an installed sanitizer, although the program does not run under that."""
    hindered_by_pools = False

    def is_asked_for(self, options: RunOptions) -> bool:
        if self.is_tool:
            return options.tool in (self.name, "all")
        return self.name in options.of_checks

    def steps(self, options: RunOptions) -> Iterable[Step]:
        return [Step(self, options)] if self.is_asked_for(options) else []

    @abstractmethod
    def invocation(self, setup: Setup) -> Invocation: ...

    @abstractmethod
    def gather(self, setup: Setup, run: FinishedRun) -> None:
        """Adds its own results to the run, before the traces are read."""

    @abstractmethod
    def read(self, recording: Recording, run: Run, evidence: Evidence) -> Evidence:
        """Adds what `gather` kept to the evidence that every mode has."""

    def obstacle(self, program: list[str], sanitizer: Sanitizer | None) -> Gap | None:
        """Why running the program this way would only give wrong results, if it would."""
        from cudadiag.runner.program_needs import instrumented_file

        file = instrumented_file(program)
        return GapKind.INSTRUMENTED.gap(tool=self.name, file=file) if file else None

    def unchecked(self, setup: Setup, processes: list[Process]) -> list[Gap]:
        """The gaps that follow from what the program turned out to use."""
        return []

    def trusts_output(self, evidence: Evidence) -> bool:
        """Whether the errors that the program printed are its own."""
        return True

    def coverage(self, recorded: Sequence[Mode]) -> Coverage:
        """Where one of the `recorded` modes watched the calls, the others leave them to it."""
        watched = any(Covered.RUNTIME_ERRORS in mode.covered for mode in recorded)
        calls = Covered.RUNTIME_ERRORS if watched else Covered.DRIVER_CALLS
        was_taken = any(Covered.ACCESSES in mode.covered for mode in recorded)
        closer_look = "" if was_taken else self.closer_look
        return Coverage(Covered.RUN | self.covered | calls, closer_look=closer_look)

    def checks_among(self, checks: Iterable[Check]) -> tuple[Check, ...]:
        """Those that take part in its runs."""
        return tuple(check for check in checks if check.mode in (None, self))

    def pools(self, options: RunOptions) -> str:
        """What is to become of the frameworks' memory pools, if that makes a difference."""
        if not self.hindered_by_pools:
            return ""
        return "keep" if options.keep_pools else "off"

    def environment(self, setup: Setup, *, preload: bool) -> dict[str, str]:
        pools = self.pools(setup.options)
        variables = setup.injection.environment(setup.traces, pools=pools, preload=preload)
        variables["CUDADIAG_NATIVE_SPEED"] = "0" if self.needs_sanitizer else "1"
        in_python = (check.name for check in setup.checks if check.acts_in_python(self))
        variables["CUDADIAG_PYTHON_CHECKS"] = ",".join(in_python)
        for check in setup.checks:
            variables |= check.variables(self, setup.options)
        return variables
