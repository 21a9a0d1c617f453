"""Keeps a recording where the user asked."""

import gzip
import os
import shutil
import tempfile
from collections.abc import Collection
from pathlib import Path

from cudadiag.model.errors import InputError
from cudadiag.recording.folder import DUMP_SUFFIX, MANIFEST, Manifest, write_manifest


def _is_replaceable(folder: Path, modes: Collection[str]) -> bool:
    """Only an empty folder or an earlier recording, with nothing else in it, is overwritten."""
    names = {name for name in os.listdir(folder) if not name.startswith(".saving-")}
    return not names or (MANIFEST in names and names <= {MANIFEST, *modes})


def prepare_destination(folder: Path, placeholder: Manifest, modes: Collection[str]) -> Path:
    """Claims the folder before the run, with a subfolder for each rank.

    If cudadiag is killed, the placeholder stays, and no earlier run can pass for this one.
    """
    rank = placeholder.rank
    destination = Path(os.path.realpath(folder if rank is None else folder / f"rank-{rank}"))
    try:
        if rank is not None and (folder / MANIFEST).exists():
            raise InputError(f"{folder} holds a recording of one process; give --save a new folder")
        destination.parent.mkdir(parents=True, exist_ok=True)
        destination.mkdir(mode=0o700, exist_ok=True)
        if not _is_replaceable(destination, modes):
            raise InputError(f"{destination} holds other files; give --save a new or empty folder")
        write_manifest(destination, placeholder)
    except OSError as error:
        raise InputError(
            f"cannot save to {destination}: {error.strerror}; choose another folder"
        ) from error
    return destination


def _copy_private(source: Path, target: Path, *, compress: bool) -> None:
    descriptor = os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    with source.open("rb") as reader, open(descriptor, "wb") as writer:
        if not compress:
            shutil.copyfileobj(reader, writer)
            return
        with gzip.GzipFile("", "wb", 6, writer, mtime=0) as packer:
            shutil.copyfileobj(reader, packer)


def save_recording(source: Path, destination: Path) -> None:
    """Copies the recording, compressed. An earlier one is removed only once this one is whole."""
    with tempfile.TemporaryDirectory(prefix=".saving-", dir=destination) as name:
        staged = Path(name)
        for run in (path for path in source.iterdir() if path.is_dir()):
            (staged / run.name).mkdir(mode=0o700)
            for file in run.iterdir():
                compress = file.suffix != DUMP_SUFFIX
                _copy_private(
                    file, staged / run.name / (file.name + ".gz" * compress), compress=compress
                )
        _copy_private(source / MANIFEST, staged / MANIFEST, compress=False)
        for old in destination.iterdir():
            if old != staged and old.is_dir():
                shutil.rmtree(old)
        # The manifest moves last, since it is what makes the folder a recording.
        for new in sorted(staged.iterdir(), key=lambda path: path.name == MANIFEST):
            new.rename(destination / new.name)
