"""Puts a report into the files that the user asked for."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from cudadiag.model.errors import InputError
from cudadiag.render import files as report_files
from cudadiag.render import render

if TYPE_CHECKING:
    from cudadiag.model.report import Report


@dataclass(frozen=True, slots=True)
class Delivery:
    """`files` pairs a format with a path. `job_summary` is GitHub's file, which is added to."""

    files: tuple[tuple[str, Path], ...]
    job_summary: Path | None

    def send(self, report: Report) -> list[str]:
        """Tries every file, whatever happens to the others. Returns what went wrong."""
        writes = [(report_files.write_new, path, name) for name, path in self.files]
        if self.job_summary:
            writes.append((report_files.append, self.job_summary, "job_summary"))
        problems = []
        for write, path, name in writes:
            try:
                write(path, render(report, name))
            except InputError as error:
                problems.append(str(error))
        return problems


def _own_path(path: Path, rank: int | None) -> Path:
    if "{rank}" in str(path):
        return Path(str(path).replace("{rank}", str(rank or 0)))
    if rank is None or report_files.is_stream(path):
        return path
    return path.with_name(f"{path.stem}.rank-{rank}{path.suffix}")


def prepare_delivery(
    wanted: Sequence[tuple[str, Path]], printed: str, inputs: Sequence[str], rank: int | None
) -> Delivery:
    """Removes earlier reports, so that a run that dies cannot leave an old verdict standing."""
    files = tuple((name, _own_path(path, rank)) for name, path in wanted)
    # A report under the plain name would be taken for the verdict on all the ranks.
    plain = [asked for (_, asked), (_, own) in zip(wanted, files, strict=True) if asked != own]
    paths = [*(path for _, path in files), *plain]
    report_files.check_distinct(paths, inputs)
    for path in paths:
        report_files.check_not_open(path)
        report_files.remove_stale(path)
    for _, path in files:
        report_files.check_free(path, inputs)
    is_for_github = "github" in (printed, *(name for name, _ in files))
    summary = os.environ.get("GITHUB_STEP_SUMMARY") if is_for_github else None
    # Absolute, since the program may remove the working folder.
    files = tuple((name, path.absolute()) for name, path in files)
    return Delivery(files, Path(summary).absolute() if summary else None)
