"""Records a program, then analyzes the recording."""

import tempfile
import threading
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from cudadiag.model.gaps import Gap, GapKind
from cudadiag.model.report import Report
from cudadiag.recording.save import prepare_destination, save_recording
from cudadiag.runner.modes import MODES
from cudadiag.runner.options import RunOptions
from cudadiag.runner.program import check_program
from cudadiag.runner.record import record, unstarted_manifest
from cudadiag.runner.sanitizer import check_arguments
from cudadiag.runner.supervise import catching_signals

# What the analysis needs. It is loaded while the program runs, and we would only be waiting.
_NEEDED_AFTERWARDS = (
    "cudadiag.pipeline.analysis", "cudadiag.recording.prune", "cudadiag.recording.stack_names",
    "cudadiag.read.binary.static_variables", "cudadiag.render.text", "pycxxfilt",
    "cudadiag.recording.evidence", "cudadiag.recording.sanitizer_evidence",
)  # fmt: skip


def _load_analysis() -> None:
    for name in _NEEDED_AFTERWARDS:
        import_module(name)


def run_program(command: Sequence[str], options: RunOptions, save: Path | None = None) -> Report:
    """Everything that the user can get wrong is checked before the program starts."""
    check_program(command[0])
    check_arguments(options.sanitizer_args)
    destination = (
        prepare_destination(save, unstarted_manifest(list(command), options), MODES)
        if save
        else None
    )
    try:
        with catching_signals() as stop, tempfile.TemporaryDirectory(prefix="cudadiag-") as name:
            loader = threading.Timer(0.05, _load_analysis)
            loader.start()
            record(list(command), options, Path(name), stop)
            # Saved first: a launcher that is ending the job leaves little time.
            gaps = _save(Path(name), destination) if destination else ()
            loader.join()
            from cudadiag.pipeline.analysis import analyze_paths

            return analyze_paths([name]).with_gaps(*gaps)
    except OSError as error:
        return Report(command=tuple(command)).with_gaps(GapKind.NOT_RECORDED.gap(error=error))


def _save(recording: Path, destination: Path) -> tuple[Gap, ...]:
    try:
        save_recording(recording, destination)
    except OSError as error:
        return (GapKind.NOT_SAVED.gap(folder=destination, error=error.strerror),)
    return ()
