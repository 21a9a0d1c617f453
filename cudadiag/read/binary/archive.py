"""The members of a static library."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from cudadiag.read.binary.elf import Buffer, DamagedError

ARCHIVE_MAGIC, THIN_ARCHIVE_MAGIC = b"!<arch>\n", b"!<thin>\n"
_HEADER = re.compile(rb"(.{16}).{32}(\d[\d ]{9})`\n", re.DOTALL)
_HEADER_SIZE, _MAX_NAME = 60, 4096
_INDEX_WIDTHS = {b"/": 4, b"/SYM64/": 8}


class Member(NamedTuple):
    name: str
    start: int
    end: int


def _check_index(data: Buffer, start: int, end: int, width: int) -> None:
    """Only the symbol index shows that a library was cut between two members."""
    last = start + width * int.from_bytes(data[start : start + width])
    if last + width > end or int.from_bytes(data[last : last + width]) >= len(data):
        raise DamagedError("the library's index names a member past the end of the file")


def members(data: Buffer) -> Iterator[Member]:
    offset, long_names = len(ARCHIVE_MAGIC), 0
    while offset < len(data):
        header = _HEADER.fullmatch(data[offset : offset + _HEADER_SIZE])
        if not header or not header[2].strip().isdigit():
            raise DamagedError("a member of the library has a broken header")
        name, start = header[1].rstrip(), offset + _HEADER_SIZE
        end = start + int(header[2])
        offset = end + end % 2
        if offset > len(data):
            raise DamagedError("a member of the library is cut short")
        if name in _INDEX_WIDTHS:
            _check_index(data, start, end, _INDEX_WIDTHS[name])
        elif name == b"//":
            long_names = start
        else:
            if name[:1] == b"/" and name[1:].isdigit():
                at = long_names + int(name[1:])
                name = data[at : at + _MAX_NAME].partition(b"\n")[0]
            yield Member(name.rstrip(b"/").decode(errors="replace"), start, end)
