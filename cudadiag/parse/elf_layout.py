"""An ELF file's section table, checked against its length.

pyelftools takes milliseconds for each file, and one library holds thousands of cubins.
"""

import mmap
import struct
from typing import NamedTuple

Buffer = bytes | mmap.mmap

ELF_MAGIC = b"\x7fELF"
RELOCATABLE, EXECUTABLE = 1, 2
MAX_SECTIONS = 1 << 20
_MAX_NAME = 32  # enough to tell the sections apart; a kernel's name can be megabytes long
_HEADERS = {1: struct.Struct("<16xHHIIIII2xHHHHH"), 2: struct.Struct("<16xHHIQQQI2xHHHHH")}
_SECTIONS = {1: struct.Struct("<IIIIIII12x"), 2: struct.Struct("<IIQQQQI20x")}
_NO_BITS, _NAMES_ELSEWHERE = 8, 0xFFFF


class DamagedError(Exception):
    """A file contradicts its own format. The message says how."""


class Section(NamedTuple):
    """`start` and `end` count from the start of the buffer, and are equal if nothing is stored."""

    name: bytes
    address: int
    start: int
    end: int


class Layout(NamedTuple):
    type: int
    machine: int
    version: int
    sections: tuple[Section, ...]

    def section(self, name: bytes) -> Section | None:
        return next((section for section in self.sections if section.name == name), None)


def _sections(data: Buffer, start: int, end: int, table: bytes, names_at: int) -> list[Section]:
    rows = list(_SECTIONS[data[start + 4]].iter_unpack(table))
    names_at = rows[0][6] if names_at == _NAMES_ELSEWHERE else names_at
    if names_at >= len(rows):
        raise DamagedError("an ELF header names a section that does not exist")
    names = start + rows[names_at][4]
    sections = []
    for name_at, kind, flags, address, offset, size, _ in rows[1:]:
        # A cubin's shared and global variables have section types of their own, and no bytes.
        unstored = kind == _NO_BITS or (kind >> 28 == 7 and flags & 1)
        stop = start + offset + (0 if unstored else size)
        if (stop > end and not unstored) or names + name_at >= end:
            raise DamagedError("an ELF section lies past the end")
        name = data[names + name_at : names + name_at + _MAX_NAME].partition(b"\0")[0]
        sections.append(Section(name, address, min(start + offset, end), min(stop, end)))
    return sections


def read_layout(data: Buffer, start: int = 0, end: int | None = None) -> Layout:
    """Reads the ELF file between `start` and `end`, or raises DamagedError."""
    end = len(data) if end is None else end
    head = data[start : min(start + 64, end)]
    if len(head) < 64 or not head.startswith(ELF_MAGIC) or head[4] not in _HEADERS or head[5] != 1:
        raise DamagedError("an ELF header is cut short, wrong or big-endian")
    kind, machine, version, _, segments_at, table_at, _, *sizes = _HEADERS[head[4]].unpack_from(
        head
    )
    segment_size, segments, row_size, count, names_at = sizes
    row, table = _SECTIONS[head[4]], start + table_at
    if table_at and not count and table + row.size <= end:
        count = row.unpack_from(data, table)[5]  # too many for the header's own field
    if max(table + max(count, 1) * row.size, start + segments_at + segments * segment_size) > end:
        raise DamagedError("an ELF table lies past the end, so the file is probably cut short")
    if not table_at:
        return Layout(kind, machine, version, ())
    if row_size != row.size or not 0 < count <= MAX_SECTIONS:
        raise DamagedError("an ELF section table has an impossible size")
    sections = _sections(data, start, end, data[table : table + count * row.size], names_at)
    return Layout(kind, machine, version, tuple(sections))
