"""The containers of GPU code: fat binaries, cubins and PTX."""

import mmap
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from cudadiag.model.gpu import Target

Buffer = bytes | mmap.mmap

FATBIN_MAGIC = b"\x50\xed\x55\xba"
ELF_MAGIC = b"\x7fELF"
CUDA_MACHINE = 190
MAX_PAYLOAD_BYTES = 1 << 30

_FATBIN = struct.Struct("<4sHHQ")
_ENTRY = struct.Struct("<HHIQIIHHIIIQQQ")
_KINDS: dict[int, Literal["ptx", "sass", "lto"]] = {1: "ptx", 2: "sass", 8: "lto"}
_LZ4, _ZSTD, _ARCH_SPECIFIC, _FAMILY_SPECIFIC = 0x2000, 0x8000, 0x100000, 0x200000


@dataclass(frozen=True, slots=True)
class Entry:
    """One image in a fat binary. `start` and `stored_size` locate its payload."""

    target: Target | None
    start: int
    stored_size: int
    compressed_size: int
    full_size: int
    flags: int


def _entry_at(data: Buffer, offset: int) -> Entry:
    (kind, _, header_size, size, compressed, _, minor, major, arch, _, _, flags, _, full_size) = (
        _ENTRY.unpack_from(data, offset)
    )
    suffix = "a" if flags & _ARCH_SPECIFIC else "f" if flags & _FAMILY_SPECIFIC else ""
    version = (major, minor) if _KINDS.get(kind) == "ptx" else None
    target = Target(_KINDS[kind], arch, suffix, version) if kind in _KINDS else None
    return Entry(target, offset + max(header_size, _ENTRY.size), size, compressed, full_size, flags)


def entries(data: Buffer, start: int = 0, end: int | None = None) -> Iterator[Entry]:
    """The entries of every fat binary that lies between `start` and `end`."""
    end = len(data) if end is None else min(end, len(data))
    while 0 <= (start := data.find(FATBIN_MAGIC, start, end)) <= end - _FATBIN.size:
        _, version, header_size, size = _FATBIN.unpack_from(data, start)
        stop = start + header_size + size
        if version != 1 or header_size != _FATBIN.size or stop > end:
            start += len(FATBIN_MAGIC)
            continue
        offset = start + header_size
        while offset + _ENTRY.size <= stop:
            entry = _entry_at(data, offset)
            offset = entry.start + entry.stored_size
            if offset <= stop:
                yield entry
        start = stop


def payload(data: Buffer, entry: Entry) -> bytes:
    """An entry's cubin or PTX, decompressed; empty if it is damaged or absurdly large."""
    if not entry.flags & (_LZ4 | _ZSTD):
        return data[entry.start : entry.start + entry.stored_size]
    if entry.full_size > MAX_PAYLOAD_BYTES:
        return b""
    import cramjam

    packed = data[entry.start : entry.start + min(entry.compressed_size, entry.stored_size)]
    unpacked = bytearray(entry.full_size)
    try:
        if entry.flags & _ZSTD:
            cramjam.zstd.decompress_into(packed, unpacked)
            return bytes(unpacked)
        return bytes(cramjam.lz4.decompress_block(packed, output_len=entry.full_size))
    except cramjam.DecompressionError:
        return b""


def cubin_target(header: bytes) -> Target | None:
    """The architecture in a cubin's ELF header."""
    if len(header) < 52 or not header.startswith(ELF_MAGIC):
        return None
    (machine,), (flags,) = (
        struct.unpack_from("<H", header, 18),
        struct.unpack_from("<I", header, 48),
    )
    if machine != CUDA_MACHINE:
        return None
    # ABI version 8 moved the architecture to the second byte of the flags.
    if header[8] >= 8:
        return Target("sass", flags >> 8 & 0xFF, "a" if flags & 0x8 else "")
    return Target("sass", flags & 0xFF, "a" if flags & 0x800 else "")


def ptx_target(text: bytes) -> Target | None:
    """The architecture and version that a PTX file declares."""
    version = re.search(rb"^\s*\.version\s+(\d{1,3})\.(\d{1,3})", text, re.MULTILINE)
    target = re.search(rb"^\s*\.target\s+(?:sm|compute)_(\d{1,4})([af]?)", text, re.MULTILINE)
    if not version or not target:
        return None
    return Target("ptx", int(target[1]), target[2].decode(), (int(version[1]), int(version[2])))


def sketch_targets(sketch: bytes) -> tuple[Target, ...]:
    """The targets in the tracer's sketch of an image: its start, or a fat binary's headers."""
    if sketch.startswith(FATBIN_MAGIC):
        offsets = range(_FATBIN.size, len(sketch) - _ENTRY.size + 1, _ENTRY.size)
        found = [_entry_at(sketch, offset).target for offset in offsets]
    else:
        found = [cubin_target(sketch) or ptx_target(sketch)]
    return tuple(dict.fromkeys(target for target in found if target))
