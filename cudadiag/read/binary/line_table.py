"""DWARF line tables, which map code addresses to source lines."""

import io
import itertools
import os
from collections.abc import Iterator
from typing import Any, NamedTuple

from elftools.common.exceptions import DWARFError, ELFError
from elftools.common.utils import struct_parse
from elftools.dwarf.lineprogram import LineProgram
from elftools.dwarf.structs import DWARFStructs
from elftools.elf.elffile import ELFFile

# pyelftools meets a damaged table with any of these.
_DAMAGE = (
    DWARFError,
    ELFError,
    ArithmeticError,
    AssertionError,
    AttributeError,
    LookupError,
    TypeError,
    ValueError,
)


class Row(NamedTuple):
    """The code from `start` up to `end` comes from one line."""

    start: int
    end: int
    file: str
    line: int


def _rows(program: Any, built_in: bytes = b"") -> Iterator[Row]:
    first = 0 if program["version"] >= 5 else 1
    folders = [b""] * first + list(program["include_directory"])
    files = [
        os.fsdecode(os.path.join(built_in, folders[entry.dir_index], entry.name))
        for entry in program["file_entry"]
    ]
    states = [entry.state for entry in program.get_entries() if entry.state]
    for state, following in itertools.pairwise(states):
        if not state.end_sequence:
            yield Row(state.address, following.address, files[state.file - first], state.line)


def device_rows(section: bytes) -> Iterator[Row]:
    """From a cubin's `.debug_line`, which `-lineinfo` writes with no other DWARF beside it."""
    stream = io.BytesIO(section)
    structs = DWARFStructs(little_endian=True, dwarf_format=32, address_size=8)
    start = 0
    try:
        while start + 10 < len(section):
            header = struct_parse(structs.Dwarf_lineprog_header, stream, start)
            end = min(start + 4 + header["unit_length"], len(section))
            yield from _rows(
                LineProgram(header, stream, structs, start + 10 + header["header_length"], end)
            )
            start = end
    except _DAMAGE:
        return


def host_rows(path: str) -> Iterator[Row]:
    with open(path, "rb") as file:
        try:
            dwarf = ELFFile(file).get_dwarf_info()
            for unit in dwarf.iter_CUs():
                built_in = unit.get_top_DIE().attributes.get("DW_AT_comp_dir")
                if program := dwarf.line_program_for_CU(unit):
                    yield from _rows(program, built_in.value if built_in else b"")
        except _DAMAGE:
            return
