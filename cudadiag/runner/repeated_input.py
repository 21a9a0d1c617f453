"""Gives each of several runs of a program the same stdin."""

import os
import select
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

MAX_KEPT_BYTES = 1 << 30
_CHUNK = 1 << 16


def _position() -> int | None:
    try:
        return os.lseek(0, 0, os.SEEK_CUR)
    except OSError:
        return None


def _is_piped() -> bool:
    try:
        os.fstat(0)
    except OSError:
        return False  # it is closed
    return not os.isatty(0) and _position() is None


class RepeatedInput:
    """A file is rewound, and a pipe is copied as it is read. `is_whole` says that the copy is."""

    def __init__(self, runs: int) -> None:
        self.is_whole = True
        self._start = _position() if runs > 1 else None
        self._is_copied = runs > 1 and _is_piped()
        self._copy: IO[bytes] | None = None
        self._size = 0

    def _keep(self, data: bytes) -> None:
        self.is_whole &= self._size + len(data) <= MAX_KEPT_BYTES
        if not self.is_whole:
            return
        try:
            self._copy = self._copy or tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
            self.is_whole = os.pwrite(self._copy.fileno(), data, self._size) == len(data)
            self._size += len(data)
        except OSError:
            self.is_whole = False

    def _chunks(self, finished: int) -> Iterator[bytes]:
        if self._copy:
            for offset in range(0, self._size, _CHUNK):
                yield os.pread(self._copy.fileno(), _CHUNK, offset)
        while finished not in select.select([0, finished], [], [])[0]:
            if not (data := os.read(0, _CHUNK)):
                return
            self._keep(data)
            yield data

    def _feed(self, writer: int, finished: int) -> None:
        os.set_blocking(writer, False)
        try:
            for data in self._chunks(finished):
                while data:
                    if select.select([finished], [writer], [])[0]:
                        return
                    with suppress(BlockingIOError):
                        data = data[os.write(writer, data) :]
        except OSError:
            self.is_whole = False
        finally:
            os.close(writer)

    @contextmanager
    def for_one_run(self) -> Iterator[int | None]:
        """The program's stdin, or None for our own."""
        if self._start is not None:
            os.lseek(0, self._start, os.SEEK_SET)
        if not self._is_copied:
            yield None
            return
        (reader, writer), (finished, finish) = os.pipe(), os.pipe()
        feeder = threading.Thread(target=self._feed, args=(writer, finished), daemon=True)
        feeder.start()
        try:
            yield reader
        finally:
            os.write(finish, b"\0")
            feeder.join()
            for descriptor in (reader, finished, finish):
                os.close(descriptor)

    def close(self) -> None:
        if self._copy:
            self._copy.close()
