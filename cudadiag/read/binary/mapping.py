"""Opens a binary without reading all of it."""

import mmap
import struct
from collections.abc import Iterator
from contextlib import contextmanager

UNREADABLE = (OSError, ValueError, OverflowError, struct.error)


@contextmanager
def mapped(path: str) -> Iterator[mmap.mmap]:
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        yield data
