"""Keeps a recording where the user asked, and touches nothing there that is not a recording's."""

import fcntl
import gzip
import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from cudadiag.model.errors import InputError
from cudadiag.model.gaps import Gap, GapKind
from cudadiag.recording.folder import (
    DUMP_SUFFIX,
    MANIFEST,
    MAX_FILE_BYTES,
    Manifest,
    is_recorded_file,
    manifest_bytes,
)


@dataclass(frozen=True, slots=True)
class _Signature:
    """What every version's manifest has."""

    format: int
    cudadiag: str


def _is_manifest(path: Path) -> bool:
    """An empty one is that of a run that has only just claimed the folder."""
    if path.is_symlink() or not path.is_file() or path.stat().st_size > MAX_FILE_BYTES:
        return False
    try:
        return not (data := path.read_bytes()) or bool(msgspec.json.decode(data, type=_Signature))
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return False


def _is_run_folder(path: Path, modes: Collection[str]) -> bool:
    is_folder = path.name in modes and path.is_dir() and not path.is_symlink()
    return is_folder and all(map(is_recorded_file, path.iterdir()))


def _earlier_runs(folder: Path, modes: Collection[str]) -> list[Path]:
    """Refuses a folder that holds anything but an earlier recording."""
    # Version 0.1 left such a folder behind when it was killed.
    paths = [path for path in folder.iterdir() if not path.name.startswith(".saving-")]
    runs = [path for path in paths if path.name != MANIFEST]
    if paths and not (
        _is_manifest(folder / MANIFEST) and all(_is_run_folder(r, modes) for r in runs)
    ):
        raise InputError(f"{folder} holds other files; give --save a new or empty folder")
    return runs


def _copy_private(source: Path, folder: Path) -> None:
    compress = source.suffix != DUMP_SUFFIX
    target = folder / (source.name + ".gz" * compress)
    descriptor = os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    with source.open("rb") as reader, open(descriptor, "wb") as writer:
        if not compress:
            shutil.copyfileobj(reader, writer)
            return
        with gzip.GzipFile("", "wb", 6, writer, mtime=0) as packer:
            shutil.copyfileobj(reader, packer)


class Destination:
    """A folder that one run holds, by a lock on its manifest.

    Until the recording is whole, the manifest is a placeholder that says so.
    """

    def __init__(self, folder: Path, placeholder: Manifest) -> None:
        self._folder, self._placeholder = folder, placeholder
        self._manifest: int | None = None

    def _make_folder(self) -> None:
        if self._folder.is_symlink():
            raise InputError(f"{self._folder} is a link; give --save the folder's own path")
        self._folder.parent.mkdir(parents=True, exist_ok=True)
        self._folder.mkdir(mode=0o700, exist_ok=True)

    def _lock(self, flags: int) -> None:
        self.release()
        flags |= os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW
        self._manifest = os.open(self._folder / MANIFEST, flags, 0o600)
        try:
            fcntl.flock(self._manifest, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise InputError(
                f"another run is saving to {self._folder}; give each run its own --save folder"
            ) from error
        except OSError:
            pass  # some cluster disks have no locks; `save` then still replaces no run's files

    def _holds_manifest(self) -> bool:
        path = self._folder / MANIFEST
        if self._manifest is None or not os.path.lexists(path):
            return False
        return os.path.samestat(path.lstat(), os.fstat(self._manifest))

    def _write_manifest(self, data: bytes) -> None:
        """In place, since the lock is on this very file."""
        assert self._manifest is not None
        with open(self._manifest, "wb", closefd=False) as file:
            file.seek(0)
            file.write(data)
            file.truncate()

    def claim(self, modes: Collection[str]) -> None:
        self._make_folder()
        _earlier_runs(self._folder, modes)  # before anything is made in a stranger's folder
        self._lock(0)
        self._write_manifest(manifest_bytes(self._placeholder))
        for run in _earlier_runs(self._folder, modes):
            shutil.rmtree(run)

    def _copy(self, recording: Path) -> None:
        self._make_folder()
        if not self._holds_manifest():  # the program removed or replaced it
            self._lock(os.O_EXCL)
        for run in (path for path in recording.iterdir() if path.is_dir()):
            (self._folder / run.name).mkdir(mode=0o700)
            for file in run.iterdir():
                _copy_private(file, self._folder / run.name)
        self._write_manifest((recording / MANIFEST).read_bytes())

    def save(self, recording: Path) -> tuple[Gap, ...]:
        """Copies the recording, compressed. Returns a gap if that fails."""
        try:
            self._copy(recording)
            return ()
        except FileExistsError as error:
            reason = f"something else made {error.filename} during the run"
        except (OSError, InputError) as error:
            reason = getattr(error, "strerror", str(error))
        gap = GapKind.NOT_SAVED.gap(folder=self._folder, error=reason)
        runs = tuple(replace(run, gaps=(gap,)) for run in self._placeholder.runs)
        with suppress(OSError):
            if self._holds_manifest():
                self._write_manifest(manifest_bytes(replace(self._placeholder, runs=runs)))
        return (gap,)

    def release(self) -> None:
        if self._manifest is not None:
            os.close(self._manifest)
            self._manifest = None


@contextmanager
def claimed(folder: Path, placeholder: Manifest, modes: Collection[str]) -> Iterator[Destination]:
    """Claims the folder before the run, with a subfolder for each rank."""
    rank = placeholder.rank
    own = (folder if rank is None else folder / f"rank-{rank}").absolute()
    destination = Destination(own, placeholder)
    try:
        try:
            if rank is not None and (folder / MANIFEST).exists():
                raise InputError(
                    f"{folder} holds a recording of one process; give --save a new folder"
                )
            destination.claim(modes)
        except OSError as error:
            raise InputError(
                f"cannot save to {own}: {error.strerror}; choose another folder"
            ) from error
        yield destination
    finally:
        destination.release()
