"""Where an ELF file's sections lie, each checked against the file's length."""

from typing import NamedTuple

from cudadiag.read.binary.elf import Buffer, DamagedError, read_header

_MAX_NAME = 32  # enough to tell the sections apart; a kernel's name can be megabytes long
_NO_BITS = 8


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


def read_layout(data: Buffer, start: int = 0, end: int | None = None) -> Layout:
    """Reads the ELF file between `start` and `end`, or raises DamagedError."""
    end = len(data) if end is None else end
    header = read_header(data, start, end)
    names = start + header.names.offset if header.names else 0
    sections = []
    for row in header.sections[1:]:
        # A cubin's shared and global variables have section types of their own, and no bytes.
        unstored = row.kind == _NO_BITS or (row.kind >> 28 == 7 and row.flags & 1)
        first, name_at = start + row.offset, names + row.name_offset
        stop = first + (0 if unstored else row.size)
        if (stop > end and not unstored) or name_at >= end:
            raise DamagedError("an ELF section lies past the end")
        name = data[name_at : name_at + _MAX_NAME].partition(b"\0")[0]
        sections.append(Section(name, row.address, min(first, end), min(stop, end)))
    return Layout(header.type, header.machine, header.version, tuple(sections))
