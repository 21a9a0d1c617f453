"""The diagnosis, as data. Every output format is drawn from these types."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from cudadiag.model.coverage import Coverage
from cudadiag.model.edits import Edit
from cudadiag.model.evidence import Sources
from cudadiag.model.frames import Location, LogLine
from cudadiag.model.gaps import Gap, GapKind
from cudadiag.model.policy import FailOn

Severity = Literal["error", "warning", "note"]
Confidence = Literal["confirmed", "likely", "possible"]
Role = Literal["access", "launch", "allocation", "free", "call", "conflict"]
Outcome = Literal["clean", "findings", "inconclusive", "program-failed"]

MAX_LISTED_GAPS = 40
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")
CONFIDENCES: tuple[Confidence, ...] = ("confirmed", "likely", "possible")
EXIT_CODES: Mapping[Outcome, int] = {
    "clean": 0, "findings": 1, "inconclusive": 3, "program-failed": 4,
}  # fmt: skip


@dataclass(frozen=True, slots=True)
class Label:
    """A source line that takes part in a cause."""

    role: Role
    location: Location
    text: str


@dataclass(frozen=True, slots=True)
class Consequence:
    """A later error that only follows from a cause. An innocent call did nothing wrong itself."""

    cause: str
    error: str | None
    message: str
    location: Location | None = None
    count: int = 1
    is_innocent_call: bool = False


@dataclass(frozen=True, slots=True)
class BufferUse:
    """A buffer, and the byte ranges that were wrongly used, counted from its start."""

    size: int
    bad_ranges: tuple[tuple[int, int], ...]


@dataclass(frozen=True, slots=True)
class Share:
    """A part of the GPU's memory: a line's, or else what `name` says."""

    kind: Literal["line", "rest", "idle", "outside", "free", "asked"]
    name: str
    size: int
    location: Location | None = None


@dataclass(frozen=True, slots=True)
class MemoryUse:
    """What filled `capacity` when a request was refused. That is a cap's, or the whole GPU's."""

    capacity: int
    is_cap: bool
    shares: tuple[Share, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class Diagnostic:
    """One cause. With `stopped_check`, it is why the run could not be checked, not a finding.

    `edits`, made together, do what the first `help` says. Only a certain fix has them.
    """

    cause: str
    severity: Severity = "error"
    confidence: Confidence
    message: str
    notes: tuple[str, ...] = ()
    help: tuple[str, ...] = ()
    edits: tuple[Edit, ...] = ()
    error: str | None = None
    kernel: str | None = None
    api: str | None = None
    library: str | None = None
    location: Location | None = None
    labels: tuple[Label, ...] = ()
    consequences: tuple[Consequence, ...] = ()
    count: int = 1
    fingerprint: str = ""
    anchor: tuple[str, Location | None] | None = None
    """The subject and line for the fingerprint, where the blame has moved on from the symptom."""
    origin: LogLine | None = None
    ranks: tuple[int, ...] = ()
    tests: tuple[str, ...] = ()
    time: int = 0
    buffer: BufferUse | None = None
    memory: MemoryUse | None = None
    stopped_check: bool = False
    suppressed: str | None = None

    def places(self) -> list[Location]:
        """Every source line that it names."""
        labelled = (label.location for label in self.labels)
        later = (consequence.location for consequence in self.consequences)
        return list(filter(None, (self.location, *labelled, *later)))


@dataclass(frozen=True, slots=True)
class Explanation:
    """A cause's page: a one-line title and Markdown text."""

    cause: str
    title: str
    text: str


@dataclass(frozen=True, slots=True)
class Unchecked:
    """What no run was looking for, and the command that does, if one can."""

    subjects: tuple[str, ...]
    command: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Report:
    """`gaps`, `complete` and `cut_short_by_fault` follow from `coverage`: see `covering`.

    `root` is the folder that the program ran in. `warnings` are about the settings, not the
    program. `repository_paths` is keyed by a location's file.
    """

    diagnostics: tuple[Diagnostic, ...] = ()
    gaps: tuple[str, ...] = ()
    complete: bool = False
    cut_short_by_fault: bool = False
    program_failed: bool = False
    command: tuple[str, ...] = ()
    root: str = ""
    fail_on: FailOn = "error"
    sources: Sources = field(default_factory=dict)
    explanations: Mapping[str, Explanation] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    repository_paths: Mapping[str, str] = field(default_factory=dict)
    coverage: Coverage = field(default_factory=Coverage)
    unchecked: Unchecked | None = None

    def covering(self, coverage: Coverage) -> "Report":
        """The report with this coverage.

        If there are too many gaps to list, the first of each kind is kept, and then those that
        block.
        """
        gaps = list(dict.fromkeys(coverage.gaps))
        firsts = {gap.kind: gap for gap in reversed(gaps)}
        ranked = sorted(gaps, key=lambda gap: (gap is not firsts[gap.kind], not gap.kind.blocks))
        listed = set(ranked[:MAX_LISTED_GAPS])
        more = len(gaps) - len(listed)
        rest = [f"And {more:,} more of these kinds."] if more else []
        return replace(
            self,
            coverage=coverage,
            gaps=(*(str(gap) for gap in gaps if gap in listed), *rest),
            complete=coverage.is_complete,
            cut_short_by_fault=coverage.has_gap(GapKind.CUT_SHORT),
        )

    def with_gaps(self, *gaps: Gap) -> "Report":
        return self.covering(self.coverage.with_gaps(*gaps))

    def short_path(self, file: str) -> str:
        """A file's path from `root`, where it lies below that."""
        return file.removeprefix(f"{self.root.rstrip('/')}/") if self.root.strip("/") else file

    def repository_path(self, file: str) -> str:
        """A file's path from the top of the repository, or else its short path."""
        return self.repository_paths.get(file, self.short_path(file).removeprefix("./"))

    def fails(self, diagnostic: Diagnostic) -> bool:
        """Whether a diagnostic makes the outcome `findings`."""
        failing = {"error": ("error",), "warning": ("error", "warning"), "never": ()}[self.fail_on]
        excused = diagnostic.stopped_check or diagnostic.suppressed is not None
        return diagnostic.severity in failing and not excused

    @property
    def checked(self) -> bool:
        """Whether the run was checked to its end, or to a fault that is reported as an error."""
        has_error = any(diagnostic.severity == "error" for diagnostic in self.diagnostics)
        was_stopped = any(diagnostic.stopped_check for diagnostic in self.diagnostics)
        return self.complete and not was_stopped and (has_error or not self.cut_short_by_fault)

    @property
    def failure_is_explained(self) -> bool:
        """Whether the program met a diagnosed CUDA error. A race or a leak gives it none."""
        return any(
            found.severity == "error"
            and (self.cut_short_by_fault or found.error or found.consequences)
            for found in self.diagnostics
        )

    @property
    def outcome(self) -> Outcome:
        if any(self.fails(diagnostic) for diagnostic in self.diagnostics):
            return "findings"
        if not self.checked:
            return "inconclusive"
        return (
            "program-failed" if self.program_failed and not self.failure_is_explained else "clean"
        )

    @property
    def left_to_check(self) -> Unchecked | None:
        """Only where no cause or gap already says what to do next."""
        return self.unchecked if self.outcome in ("clean", "program-failed") else None

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.outcome]
