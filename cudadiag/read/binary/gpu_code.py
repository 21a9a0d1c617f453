"""Reads which GPU code a file holds."""

import os
import shutil
from functools import lru_cache

from cudadiag.model.errors import InputError
from cudadiag.model.gpu import GpuCode
from cudadiag.model.inspection import Contents
from cudadiag.read.binary.archive import THIN_ARCHIVE_MAGIC
from cudadiag.read.binary.gpu_contents import read_contents
from cudadiag.read.binary.mapping import mapped


def _refuse_special(path: str) -> None:
    """Opening a pipe would wait for ever."""
    if os.path.isdir(path):
        raise InputError(f"{path} is a folder; give one program, library or object in it")
    if not os.path.exists(path):
        on_path = shutil.which(path)
        advice = f"did you mean {on_path}?" if on_path else "check the path, or build it first"
        raise InputError(f"{path} was not found; {advice}")
    if not os.path.isfile(path):
        raise InputError(f"{path} is not a regular file; save its content to one first")


def read_file_contents(path: str, *, unpack: bool = True) -> Contents:
    """Raises InputError if the file cannot be read."""
    _refuse_special(path)
    try:
        if not os.path.getsize(path):
            return Contents("unknown", damage="it is empty")
        with mapped(path) as data:
            if data[: len(THIN_ARCHIVE_MAGIC)] == THIN_ARCHIVE_MAGIC:
                raise InputError(f"{path} is a thin archive; inspect the objects that `ar t` lists")
            return read_contents(data, unpack=unpack)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}; check its access") from error


@lru_cache(maxsize=8)
def read_gpu_code(path: str) -> GpuCode:
    """All the targets in an executable, library, fat binary, cubin or PTX file."""
    try:
        return GpuCode(path, tuple(read_file_contents(path, unpack=False).targets))
    except InputError:
        return GpuCode(path, ())
