"""Writes report files so that each is whole or absent."""

import contextlib
import os
import secrets
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from cudadiag.model.errors import InputError


def is_stream(path: Path) -> bool:
    """A pipe or a device, such as /dev/stdout, is written to and never replaced."""
    return str(path).startswith(("/dev/std", "/dev/fd/", "/proc/")) or (
        os.path.exists(path) and not os.path.isfile(path)
    )


def _unwritable(path: Path, error: OSError) -> InputError:
    return InputError(f"cannot write {path}: {error.strerror}; choose another path")


def check_writable(path: Path) -> None:
    if os.path.isdir(path):
        raise InputError(f"{path} is a folder; give the report a file name")
    if is_stream(path):
        return
    try:
        folder = Path(os.path.realpath(path)).parent
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise _unwritable(path, error) from error


def check_distinct(paths: Sequence[Path], inputs: Iterable[str]) -> None:
    """A report may replace neither an input nor another report."""
    taken = {os.path.realpath(name) for name in inputs}
    for path in (path for path in paths if not is_stream(path)):
        if os.path.realpath(path) in taken:
            raise InputError(f"{path} is already an input or a report; choose another path")
        taken.add(os.path.realpath(path))


def remove_stale(path: Path) -> None:
    try:
        if not is_stream(path):
            Path(os.path.realpath(path)).unlink(missing_ok=True)
    except OSError as error:
        raise _unwritable(path, error) from error


def append(path: Path, text: str) -> None:
    try:
        with path.open("ab") as stream:
            stream.write(text.encode(errors="replace"))
    except OSError as error:
        raise _unwritable(path, error) from error


def write_whole(path: Path, text: str) -> None:
    if is_stream(path):
        append(path, text)
        return
    try:
        target = Path(os.path.realpath(path))
        staged = target.with_name(f".cudadiag-{secrets.token_hex(6)}")
        try:
            staged.write_bytes(text.encode(errors="replace"))
            os.replace(staged, target)
        finally:
            with contextlib.suppress(OSError):
                staged.unlink()
    except OSError as error:
        raise _unwritable(path, error) from error
