"""A cubin's line table, with the calls through which each line was inlined.

nvcc notes those in an opcode of its own, which pyelftools skips, so only the header is left to it.
"""

import bisect
import io
import os
from collections.abc import Iterator
from typing import Any, NamedTuple

from elftools.common.exceptions import ELFError
from elftools.common.utils import struct_parse
from elftools.dwarf.structs import DWARFStructs

from cudadiag.model.frames import Frame, Stack

_EXTENDED, _COPY, _ADVANCE, _ADD_LINES, _SET_FILE, _ADD_CONSTANT, _ADD_FIXED = 0, 1, 2, 3, 4, 8, 9
_END_SEQUENCE, _SET_ADDRESS, _INLINED_AT = 1, 2, 0x90


class _Row(NamedTuple):
    """The stack is empty at the end of a function."""

    address: int
    stack: Stack


def _number(stream: io.BytesIO, *, signed: bool = False) -> int:
    """LEB128."""
    value = 0
    for shift in range(0, 70, 7):
        byte = stream.read(1)[0]
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value - (1 << shift + 7 if signed and byte & 0x40 else 0)
    raise ValueError("a number has no end")


def _sequence(header: Any, files: list[str], stream: io.BytesIO) -> Iterator[_Row]:
    """`caller` counts the sequence's rows from 1."""
    stacks: list[Stack] = [()]
    address, file, line, caller = 0, 1, 1, 0
    first_special, unit = header["opcode_base"], header["minimum_instruction_length"]
    while True:
        opcode = stream.read(1)[0]
        if opcode >= first_special or opcode == _ADD_CONSTANT:
            special = (opcode if opcode >= first_special else 255) - first_special
            steps, lines = divmod(special, header["line_range"])
            address += steps * unit
            line += header["line_base"] + lines if opcode >= first_special else 0
        elif opcode == _EXTENDED:
            operation = stream.read(_number(stream))
            if operation[0] == _END_SEQUENCE:
                yield _Row(address, ())
                return
            if operation[0] == _SET_ADDRESS:
                address = int.from_bytes(operation[1:], "little")
            elif operation[0] == _INLINED_AT:
                caller = _number(io.BytesIO(operation[1:]))
        elif opcode == _ADVANCE:
            address += _number(stream) * unit
        elif opcode == _ADD_LINES:
            line += _number(stream, signed=True)
        elif opcode == _SET_FILE:
            file = _number(stream)
        elif opcode == _ADD_FIXED:
            address += int.from_bytes(stream.read(2), "little")
        else:
            for _ in range(header["standard_opcode_lengths"][opcode - 1]):
                _number(stream)
        if opcode >= first_special or opcode == _COPY:
            outer = stacks[caller][:63] if caller < len(stacks) else ()
            stacks.append((Frame("", files[file - 1], line), *outer))
            yield _Row(address, stacks[-1])


def _rows(section: bytes) -> Iterator[_Row]:
    stream, start = io.BytesIO(section), 0
    structs = DWARFStructs(little_endian=True, dwarf_format=32, address_size=8)
    try:
        while start + 10 < len(section):
            header = struct_parse(structs.Dwarf_lineprog_header, stream, start)
            folders = [b"", *header["include_directory"]]
            paths = (os.path.join(folders[f.dir_index], f.name) for f in header["file_entry"])
            files = list(map(os.fsdecode, paths))
            stream.seek(start + 10 + header["header_length"])
            start += 4 + header["unit_length"]
            while stream.tell() < start:
                yield from _sequence(header, files, stream)
    except (ELFError, ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
        return  # the rows before the damage still hold


class InlinedLines:
    def __init__(self, section: bytes) -> None:
        # One function may start where another ends.
        self._rows = sorted(_rows(section), key=lambda row: (row.address, bool(row.stack)))

    def at(self, address: int) -> Stack:
        """Innermost first, with no function names. Empty where the table has no line."""
        index = bisect.bisect(self._rows, address, key=lambda row: row.address)
        return self._rows[index - 1].stack if index else ()
