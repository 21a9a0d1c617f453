"""The sections and symbols of an ELF file.

A core dump can have half a million sections, and a library as many symbols. pyelftools needs
minutes for tables that `struct` reads at once, so it is used only for DWARF.
"""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from cudadiag.parse.fatbin import ELF_MAGIC, Buffer

OBJECT, FUNCTION = 1, 2
MAX_SECTIONS = 1 << 22

_HEADER = struct.Struct("<16sHH20xQ10xHHH")
_SECTION = struct.Struct("<IIQQQQIIQQ")
_SYMBOL = struct.Struct("<IBBHQQ")
_ESCAPED_INDEX = 0xFFFF
_MAX_NAME_BYTES = 1 << 14


class DamagedElfError(ValueError):
    """Not a whole 64-bit little-endian ELF file."""


class Section(NamedTuple):
    name_offset: int
    kind: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    alignment: int
    entry_size: int


class Symbol(NamedTuple):
    name: str
    kind: int
    section: int
    address: int
    size: int


def _text_at(table: bytes, offset: int) -> str:
    end = table.find(b"\0", offset, offset + _MAX_NAME_BYTES)
    return table[offset : max(end, offset)].decode(errors="replace")


class Elf:
    def __init__(self, data: Buffer) -> None:
        if len(data) < _HEADER.size or data[:6] != ELF_MAGIC + b"\2\1":
            raise DamagedElfError("it is not a 64-bit ELF file")
        self.data = data
        _, self.kind, self.machine, start, _, count, names = _HEADER.unpack_from(data)
        if not 0 < start <= len(data) - _SECTION.size:
            raise DamagedElfError("its section table is missing, so it was probably cut short")
        # Numbers too large for the header are kept in the first section.
        first = Section(*_SECTION.unpack_from(data, start))
        count, names = count or first.size, first.link if names == _ESCAPED_INDEX else names
        if count > MAX_SECTIONS or start + count * _SECTION.size > len(data) or names >= count:
            raise DamagedElfError("its section table is cut short or too large")
        self.sections = list(
            map(Section._make, _SECTION.iter_unpack(data[start : start + count * _SECTION.size]))
        )
        self._names = self.content(self.sections[names])

    def name_of(self, section: Section) -> str:
        return _text_at(self._names, section.name_offset)

    def section(self, name: str) -> Section | None:
        wanted = name.encode() + b"\0"
        return next(
            (s for s in self.sections if self._names.startswith(wanted, s.name_offset)), None
        )

    def content(self, section: Section) -> bytes:
        return self.data[section.offset : section.offset + section.size]

    def symbols(self) -> Iterator[Symbol]:
        """The named symbols that the file defines."""
        table = self.section(".symtab") or self.section(".dynsym")
        if table is None or table.link >= len(self.sections):
            return
        names, entries = self.content(self.sections[table.link]), self.content(table)
        for at, info, _, section, address, size in _SYMBOL.iter_unpack(
            entries[: len(entries) // _SYMBOL.size * _SYMBOL.size]
        ):
            if section and at:
                yield Symbol(_text_at(names, at), info & 0xF, section, address, size)
