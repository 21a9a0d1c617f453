"""Writes report files so that each is whole or absent."""

import contextlib
import os
import secrets
import tempfile
from pathlib import Path

from cudadiag.model.errors import InputError


def _is_stream(path: Path) -> bool:
    """A pipe or a device, such as /dev/stdout, is written to and never replaced."""
    return str(path).startswith(("/dev/std", "/dev/fd/", "/proc/")) or (
        path.exists() and not path.is_file()
    )


def _unwritable(path: Path, error: OSError) -> InputError:
    return InputError(f"cannot write {path}: {error.strerror}; choose another path")


def check_writable(path: Path) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder; give the report a file name")
    if _is_stream(path):
        return
    try:
        folder = path.resolve().parent
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise _unwritable(path, error) from error


def write_whole(path: Path, text: str) -> None:
    data = text.encode(errors="replace")
    try:
        if _is_stream(path):
            with path.open("ab") as stream:
                stream.write(data)
            return
        target = path.resolve()
        staged = target.with_name(f".cudadiag-{secrets.token_hex(6)}")
        try:
            staged.write_bytes(data)
            os.replace(staged, target)
        finally:
            with contextlib.suppress(OSError):
                staged.unlink()
    except OSError as error:
        raise _unwritable(path, error) from error
