"""Applies a project's settings, suppressions and baseline to a report."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from cudadiag.model.errors import InputError
from cudadiag.model.gaps import GapKind
from cudadiag.model.policy import FailOn, KnownFinding, Settings
from cudadiag.pipeline.options import OPTIONS, check_combination, options_over
from cudadiag.policy import files as policy_files
from cudadiag.render.files import check_writable
from cudadiag.runner.options import RunOptions

if TYPE_CHECKING:
    from cudadiag.model.report import Report


@dataclass(frozen=True, slots=True)
class Gate:
    """`is_shared` says that other ranks use the same baseline at the same time."""

    settings: Settings
    known: tuple[KnownFinding, ...] = ()
    updates_baseline: bool = False
    is_shared: bool = False
    # Taken before the run, since the program may remove the folder.
    here: Path = field(default_factory=Path.cwd)

    def run_options(self, given: Mapping[str, Any]) -> RunOptions:
        return options_over(self.settings.run, given)

    def judge(self, report: Report) -> Report:
        from cudadiag.policy.repository import repository_paths
        from cudadiag.policy.suppression import suppress, suppress_known

        files = (place.file for found in report.diagnostics for place in found.places())
        paths = repository_paths(files, report.root, self.here)
        report = replace(report, fail_on=self.settings.fail_on, repository_paths=paths)
        report = suppress(report, self.settings.suppressions)
        if not (self.updates_baseline and self.settings.baseline):
            return suppress_known(report, self.known)
        try:
            return suppress_known(report, self._updated(self.settings.baseline, report))
        except InputError as error:
            # The run may have taken hours, so its report is kept. It must not pass, though.
            gap = GapKind.BASELINE_NOT_UPDATED.gap(error=error)
            return suppress_known(report.with_gaps(gap), self.known)

    def _updated(self, path: Path, report: Report) -> tuple[KnownFinding, ...]:
        from cudadiag.policy.suppression import next_baseline

        return policy_files.update_baseline(
            path, lambda old: next_baseline(report, old, is_shared=self.is_shared)
        )


def _settings(config: Path | None, *, search: bool) -> Settings:
    if config:
        settings = policy_files.load_settings(config, OPTIONS)
    else:
        settings = policy_files.find_settings(Path.cwd(), OPTIONS) if search else Settings()
    try:
        check_combination(settings.run, as_settings=True)
    except InputError as error:
        raise InputError(f"{settings.path}: {error}") from error
    return settings


def open_gate(
    *,
    config: Path | None = None,
    search: bool = False,
    fail_on: FailOn | None = None,
    baseline: Path | None = None,
    update_baseline: bool = False,
    is_shared: bool = False,
) -> Gate:
    """Reads and checks everything now, so that a mistake is found before the program starts."""
    if fail_on not in (None, *get_args(FailOn)):
        raise InputError(f"cannot fail on {fail_on}; choose error, warning or never")
    settings = _settings(config, search=search)
    baseline = baseline or settings.baseline
    if update_baseline and not baseline:
        raise InputError("--update-baseline needs a file; add --baseline FILE")
    known = policy_files.load_baseline(baseline, may_be_absent=update_baseline) if baseline else ()
    if update_baseline and baseline:
        check_writable(baseline)
    settings = replace(
        settings, fail_on=fail_on or settings.fail_on, baseline=baseline and baseline.absolute()
    )
    return Gate(settings, known, update_baseline, is_shared)
