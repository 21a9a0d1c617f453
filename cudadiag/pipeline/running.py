"""Records a program, then analyzes the recording."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from cudadiag.collect.options import RunOptions
from cudadiag.collect.record import check_program, record, unstarted_manifest
from cudadiag.collect.sanitizer import check_arguments
from cudadiag.collect.save import prepare_destination, save_recording
from cudadiag.collect.supervise import catching_signals
from cudadiag.model.report import Report
from cudadiag.pipeline.analysis import analyze_paths


def run_program(command: Sequence[str], options: RunOptions, save: Path | None = None) -> Report:
    """Everything that the user can get wrong is checked before the program starts."""
    check_program(list(command))
    check_arguments(options.sanitizer_args)
    destination = (
        prepare_destination(save, unstarted_manifest(list(command), options)) if save else None
    )
    try:
        with catching_signals() as stop, tempfile.TemporaryDirectory(prefix="cudadiag-") as name:
            record(list(command), options, Path(name), stop)
            # Saved first: a launcher that is ending the job leaves little time.
            gaps = _save(Path(name), destination) if destination else ()
            report = analyze_paths([name])
            return replace(report, gaps=report.gaps + gaps)
    except OSError as error:
        gap = (
            f"The run could not be recorded: {error}. If the disk is full, make room or set TMPDIR."
        )
        return Report(gaps=(gap,), command=tuple(command))


def _save(recording: Path, destination: Path) -> tuple[str, ...]:
    try:
        save_recording(recording, destination)
    except OSError as error:
        return (f"The recording could not be saved to {destination}: {error.strerror}.",)
    return ()
