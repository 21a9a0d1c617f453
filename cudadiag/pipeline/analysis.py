"""Turns recordings and logs into one report."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from cudadiag.collect.recorded_evidence import read_run
from cudadiag.collect.recording import Recording, find_recordings
from cudadiag.model.errors import InputError
from cudadiag.model.evidence import Evidence
from cudadiag.model.report import Diagnostic, Report
from cudadiag.rules.catalogue import explanation
from cudadiag.rules.triage.merging import Merger
from cudadiag.rules.triage.verdict import CUT_SHORT, diagnose

_MAX_GAPS = 40
_CONTEXT_LINES = 3


@dataclass
class ReportBuilder:
    """Takes evidence one piece at a time, and keeps only what the report needs of it."""

    command: tuple[str, ...] = ()
    root: str = ""
    _merger: Merger = field(default_factory=Merger)
    _gaps: dict[str, None] = field(default_factory=dict)
    _sources: dict[str, dict[int, str]] = field(default_factory=dict)
    _pieces: int = 0
    _complete: bool = True
    _cut_short: bool = False
    _program_failed: bool = False

    def add(self, evidence: Evidence) -> None:
        diagnostics, gaps = diagnose(evidence)
        was_ended = evidence.run is not None and evidence.run.ending == "interrupted"
        self._merger.add(
            diagnostics, evidence.rank if evidence.program_failed or was_ended else None
        )
        self._pieces += 1
        self._complete &= not any(gap.blocking for gap in gaps)
        self._cut_short |= CUT_SHORT in gaps
        self._program_failed |= evidence.program_failed
        self._gaps.update((gap.text, None) for gap in gaps if len(self._gaps) < _MAX_GAPS)
        for file, line in _places(diagnostics):
            lines = evidence.sources.get(file, {})
            near = range(line - _CONTEXT_LINES, line + _CONTEXT_LINES + 1)
            self._sources.setdefault(file, {}).update((n, lines[n]) for n in near if n in lines)

    def add_recording(self, folder: Path) -> None:
        recording = Recording(folder)
        self.command = self.command or recording.manifest.command
        self.root = self.root or recording.manifest.root
        if not recording.manifest.runs:
            raise recording.damaged("recording.json", "it lists no run")
        for run in recording.manifest.runs:
            self.add(read_run(recording, run))

    def add_path(self, name: str, source_root: Path) -> None:
        recordings = find_recordings(Path(name)) if name != "-" and Path(name).is_dir() else []
        for folder in recordings:
            self.add_recording(folder)
        if not recordings:
            from cudadiag.collect.logs import read_logs

            for evidence in read_logs(name, source_root):
                self.add(evidence)

    def report(self) -> Report:
        diagnostics = self._merger.result()
        pages = (explanation(diagnostic.cause) for diagnostic in diagnostics)
        return Report(
            diagnostics=diagnostics,
            gaps=tuple(self._gaps),
            complete=self._complete and self._pieces > 0,
            cut_short_by_fault=self._cut_short,
            program_failed=self._program_failed,
            command=self.command,
            root=self.root or str(Path.cwd()),
            sources=self._sources,
            explanations={page.cause: page for page in pages if page},
        )


def _places(diagnostics: list[Diagnostic]) -> Iterator[tuple[str, int]]:
    for found in diagnostics:
        places = [found.location, *(label.location for label in found.labels)]
        places += [consequence.location for consequence in found.consequences]
        yield from ((place.file, place.line) for place in places if place)


def analyze_paths(paths: Iterable[str], source_root: Path | None = None) -> Report:
    """Diagnoses recordings and logs together. `-` is stdin."""
    builder = ReportBuilder()
    for name in paths:
        try:
            builder.add_path(name, source_root or Path.cwd())
        except OSError as error:
            raise InputError(f"cannot read {name}: {error.strerror}; check the path") from error
    return builder.report()
