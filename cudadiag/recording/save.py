"""Keeps a recording where the user asked, and touches nothing there that is not a recording's."""

import errno
import fcntl
import gzip
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from cudadiag.model.errors import InputError
from cudadiag.model.gaps import Gap, GapKind
from cudadiag.recording.folder import (
    MANIFEST,
    MANIFESTS,
    MAX_FILE_BYTES,
    UNFINISHED,
    Layout,
    Manifest,
    manifest_bytes,
)
from cudadiag.recording.tool_files import DUMP_SUFFIX

_STAGING = ".saving-"


@dataclass(frozen=True, slots=True)
class _Signature:
    """What every version's manifest has."""

    format: int
    cudadiag: str


def _is_manifest(path: Path) -> bool:
    """Whether the file is ours. An empty one belongs to a run that has just claimed it."""
    if path.is_symlink() or not path.is_file() or path.stat().st_size > MAX_FILE_BYTES:
        return False
    try:
        return not (data := path.read_bytes()) or bool(msgspec.json.decode(data, type=_Signature))
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return False


def _is_run_folder(path: Path, layout: Layout) -> bool:
    is_folder = layout.is_run_folder(path.name) and path.is_dir() and not path.is_symlink()
    return is_folder and all(map(layout.is_run_file, path.iterdir()))


def _is_recorded(path: Path, layout: Layout) -> bool:
    is_named = path.name in MANIFESTS
    return _is_manifest(path) if is_named else _is_run_folder(path, layout)


def _earlier_recording(folder: Path, layout: Layout) -> list[Path]:
    """Its manifest and its runs. Refuses a folder that holds anything else."""
    # A run that was killed while it saved leaves such a folder.
    paths = [path for path in folder.iterdir() if not path.name.startswith(_STAGING)]
    has_manifest = any(path.name in MANIFESTS for path in paths)
    if paths and not (has_manifest and all(_is_recorded(path, layout) for path in paths)):
        raise InputError(f"{folder} holds other files; give --save a new or empty folder")
    return [path for path in paths if path.name != UNFINISHED]


def _copy_private(source: Path, folder: Path) -> None:
    compress = source.suffix != DUMP_SUFFIX and source.name != MANIFEST
    target = folder / (source.name + ".gz" * compress)
    descriptor = os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    with source.open("rb") as reader, open(descriptor, "wb") as writer:
        if not compress:
            shutil.copyfileobj(reader, writer)
            return
        with gzip.GzipFile("", "wb", 6, writer, mtime=0) as packer:
            shutil.copyfileobj(reader, packer)


def _copy_recording(recording: Path, folder: Path) -> None:
    _copy_private(recording / MANIFEST, folder)
    for run in (path for path in recording.iterdir() if path.is_dir()):
        (folder / run.name).mkdir(mode=0o700)
        for file in run.iterdir():
            _copy_private(file, folder / run.name)


class Destination:
    """A folder that one run holds, by a lock on a marker file.

    An earlier recording stays until the new one is whole. The marker is the manifest of a run that
    has not finished, so that the earlier verdict cannot be taken for this run's meanwhile.
    """

    def __init__(self, folder: Path, placeholder: Manifest, layout: Layout) -> None:
        self._folder, self._placeholder, self._layout = folder, placeholder, layout
        self._marker: int | None = None
        self._earlier: list[Path] = []

    def _make_folder(self) -> None:
        if self._folder.is_symlink():
            raise InputError(f"{self._folder} is a link; give --save the folder's own path")
        self._folder.parent.mkdir(parents=True, exist_ok=True)
        self._folder.mkdir(mode=0o700, exist_ok=True)

    def _lock(self, flags: int) -> None:
        self.release()
        flags |= os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW
        self._marker = os.open(self._folder / UNFINISHED, flags, 0o600)
        try:
            fcntl.flock(self._marker, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_taken = not self._holds_marker()  # its holder has just finished, and removed it
        except BlockingIOError:
            is_taken = True
        except OSError:
            is_taken = False  # some cluster disks have no locks
        if is_taken:
            raise InputError(
                f"another run is saving to {self._folder}; give each run its own --save folder"
            )
        self._write_marker(self._placeholder)

    def _holds_marker(self) -> bool:
        path = self._folder / UNFINISHED
        if self._marker is None or not os.path.lexists(path):
            return False
        return os.path.samestat(path.lstat(), os.fstat(self._marker))

    def _write_marker(self, manifest: Manifest) -> None:
        """Rewrites the marker in place, since the lock is on this very file."""
        assert self._marker is not None
        with open(self._marker, "wb", closefd=False) as file:
            file.seek(0)
            file.write(manifest_bytes(manifest))
            file.truncate()

    def claim(self) -> None:
        self._make_folder()
        _earlier_recording(self._folder, self._layout)  # before we write in a stranger's folder
        self._lock(0)
        self._earlier = _earlier_recording(self._folder, self._layout)

    def _replace_with(self, staged: Path) -> None:
        """Nothing is moved unless all of the new recording can take its place."""
        earlier = [path for path in self._earlier if _is_recorded(path, self._layout)]
        targets = {path: self._folder / path.name for path in staged.iterdir()}
        for target in targets.values():
            if target not in earlier and os.path.lexists(target):
                raise FileExistsError(errno.EEXIST, "", str(target))
        for path in earlier:
            path.rename(staged / f"earlier-{path.name}")
        for path, target in sorted(targets.items(), key=lambda pair: pair[0].name == MANIFEST):
            path.rename(target)

    def _copy(self, recording: Path) -> None:
        self._make_folder()
        if not self._holds_marker():  # the program removed or replaced it
            self._lock(os.O_EXCL)
        with tempfile.TemporaryDirectory(prefix=_STAGING, dir=self._folder) as staged:
            _copy_recording(recording, Path(staged))
            self._replace_with(Path(staged))
        (self._folder / UNFINISHED).unlink()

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
            if self._holds_marker():
                self._write_marker(replace(self._placeholder, runs=runs))
        return (gap,)

    def release(self) -> None:
        if self._marker is not None:
            os.close(self._marker)
            self._marker = None


@contextmanager
def claimed(folder: Path, placeholder: Manifest, layout: Layout) -> Iterator[Destination]:
    """Claims the folder before the run, with a subfolder for each rank."""
    rank = placeholder.rank
    own = (folder if rank is None else folder / f"rank-{rank}").absolute()
    destination = Destination(own, placeholder, layout)
    try:
        try:
            if rank is not None and any((folder / name).exists() for name in MANIFESTS):
                raise InputError(
                    f"{folder} holds a recording of one process; give --save a new folder"
                )
            destination.claim()
        except OSError as error:
            raise InputError(
                f"cannot save to {own}: {error.strerror}; choose another folder"
            ) from error
        yield destination
    finally:
        destination.release()
