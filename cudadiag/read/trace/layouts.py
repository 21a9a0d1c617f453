"""The arguments of a refused tensor map or texture."""

import struct

from cudadiag.model.trace import Layout
from cudadiag.read.trace.records import unpack_words

CHANNEL_BYTES = {0x01: 1, 0x02: 2, 0x03: 4, 0x08: 1, 0x09: 2, 0x0A: 4, 0x10: 2, 0x20: 4}
# By CUtensorMapDataType; the packed types that follow have no whole size.
_ELEMENT_BYTES = (1, 2, 4, 4, 8, 8, 2, 4, 8, 2, 4, 4, 4)
_SWIZZLE_BYTES = {0: 0, 1: 32, 2: 64}
_MAX_RANK, _INTERLEAVE_32 = 5, 2
_RESOURCE = struct.Struct("<I4xQII3Q")  # kind, address, format, channels, width, height, pitch
_LINEAR, _PITCHED = 2, 3


def tensor_map(words: tuple[int, ...], data: bytes) -> Layout | None:
    if not data:
        return None
    kind, rank, interleave, swizzle = (words[at] & 0xFFFFFFFF for at in (1, 2, 8, 9))
    rows = unpack_words(data)
    sizes, strides, box = (rows[at * _MAX_RANK :][:rank] for at in range(3))
    alignment = 32 if interleave == _INTERLEAVE_32 else 16
    # The rules that need an element's size hold only with no interleaving.
    element = _ELEMENT_BYTES[kind] if kind < len(_ELEMENT_BYTES) and not interleave else 0
    return Layout(
        "tensor map", words[3], alignment, alignment, element, sizes, strides[:-1], box,
        _SWIZZLE_BYTES.get(swizzle, 128),
    )  # fmt: skip


def texture(words: tuple[int, ...], data: bytes) -> Layout | None:
    if len(data) < _RESOURCE.size:
        return None
    kind, address, channel_format, channels, width, height, pitch = _RESOURCE.unpack_from(data)
    if kind not in (_LINEAR, _PITCHED):
        return None
    element = CHANNEL_BYTES.get(channel_format, 0) * channels
    shape = ((width, height), (pitch,)) if kind == _PITCHED else ((), ())
    return Layout("texture", address, words[0], words[1], element, *shape)
