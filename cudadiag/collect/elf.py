"""The sections and symbols of an ELF file."""

import io
import mmap
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, NamedTuple, cast

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from cudadiag.parse.fatbin import Buffer

UNREADABLE = (OSError, ValueError, OverflowError, ELFError, struct.error)
OBJECT, FUNCTION = 1, 2
_SYMBOL = struct.Struct("<IBBHQQ")
_WRITABLE = 1


class Section(NamedTuple):
    name: str
    address: int
    offset: int
    size: int
    writable: bool
    link: int


class Symbol(NamedTuple):
    name: str
    kind: int
    section: int
    address: int
    size: int


class Elf:
    """A 64-bit little-endian ELF file in memory."""

    def __init__(self, data: Buffer) -> None:
        self.data = data
        stream = io.BytesIO(data) if isinstance(data, bytes) else cast(IO[bytes], data)
        self.file = ELFFile(stream)
        self.sections = [
            Section(
                s.name,
                s["sh_addr"],
                s["sh_offset"],
                s["sh_size"],
                bool(s["sh_flags"] & _WRITABLE),
                s["sh_link"],
            )
            for s in self.file.iter_sections()
        ]

    def section(self, name: str) -> Section | None:
        return next((section for section in self.sections if section.name == name), None)

    def content(self, section: Section) -> bytes:
        return self.data[section.offset : section.offset + section.size]

    def symbols(self) -> Iterator[Symbol]:
        """The defined symbols. pyelftools needs seconds for a table that this reads at once."""
        table = self.section(".symtab") or self.section(".dynsym")
        if table is None or table.link >= len(self.sections):
            return
        names = self.content(self.sections[table.link])
        for at, info, _, section, address, size in _SYMBOL.iter_unpack(self.content(table)):
            if section and at:
                name = names[at : names.find(b"\0", at)].decode(errors="replace")
                yield Symbol(name, info & 0xF, section, address, size)


@contextmanager
def mapped(path: str) -> Iterator[mmap.mmap]:
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
        yield data
