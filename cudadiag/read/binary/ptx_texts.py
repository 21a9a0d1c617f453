"""The PTX that a file holds: as itself, in fat binaries, or in cubins with line information."""

from collections.abc import Iterator

from cudadiag.read.binary import fatbin
from cudadiag.read.binary.elf import ELF_MAGIC, Buffer, Elf
from cudadiag.read.binary.mapping import mapped

_MAX_BYTES = 256 << 20


def _in_cubin(cubin: Buffer) -> Iterator[bytes]:
    """With `-lineinfo` a cubin keeps the PTX that it was made from, with a zero after each line."""
    elf = Elf(cubin)
    for section in elf.sections:
        if elf.name_of(section).startswith(".nv_debug_ptx_txt"):
            yield elf.content(section).replace(b"\0", b"\n")


def _in_fat_binaries(data: Buffer, arch: int) -> Iterator[bytes]:
    """Of each one, the PTX that is closest to the GPU's architecture, or else the closest cubin."""
    room = _MAX_BYTES
    for binary in fatbin.scattered_fat_binaries(data, 0, len(data)):
        usable = {
            (entry.target.kind == "ptx", entry.target.arch): entry
            for entry in binary.entries
            if entry.readable and entry.target and entry.target.arch <= arch
        }
        if usable and (room := room - usable[best := max(usable)].size) >= 0:
            payload = fatbin.payload(data, usable[best])
            yield from _in_cubin(payload) if payload.startswith(ELF_MAGIC) else [payload]


def ptx_texts(path: str, arch: int) -> Iterator[str]:
    with mapped(path) as data:
        if fatbin.cubin_target(data[:64]):
            texts = _in_cubin(data)
        elif data[:4] in (ELF_MAGIC, fatbin.FATBIN_MAGIC):
            texts = _in_fat_binaries(data, arch)
        else:
            texts = iter([data[:_MAX_BYTES]])
        yield from (text.decode(errors="replace") for text in texts)
