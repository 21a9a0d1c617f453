"""The details that each of the tracer's observers keeps of a call."""

import struct
from dataclasses import dataclass, field, replace

from cudadiag.model.gpu import GpuCode, Kernel
from cudadiag.model.trace import Call, CallKind, Copy, Launch, Operand, OperandKind, Request
from cudadiag.read.trace.records import unpack_words

CALL_KINDS: dict[str, CallKind] = {
    **dict.fromkeys(["allocate", "allocate_pitch", "allocate_host"], "allocate"),
    **dict.fromkeys(["create_array", "create_array3d"], "allocate"),
    **dict.fromkeys(["upload", "download", "copy", "copy2d", "copy3d"], "copy"),
    **dict.fromkeys(["fill8", "fill16", "fill32", "fill2d"], "copy"),
    **dict.fromkeys(["launch", "launch_ex", "kernel_node", "kernel_node_v2"], "launch"),
    **dict.fromkeys(["load", "load_file", "alias_module", "get_function", "get_kernel"], "load"),
    **dict.fromkeys(["release", "unmap", "reset"], "free"),
    "get_global": "symbol",
    "graph_launch": "graph-launch",
    "begin_capture": "begin-capture",
    "end_capture": "end-capture",
    "destroy": "destroy",
    "wait": "wait",
    "init": "init",
}
_MEMORY_TYPES: dict[int, OperandKind] = {1: "host", 2: "device", 3: "array", 4: "any"}
_SIDE_2D = struct.Struct("<QQI4xQQQQ")
_SIDE_3D = struct.Struct("<QQQ8xI4xQQQ8xQQ")
_FILL_SIZES = {"fill8": 1, "fill16": 2, "fill32": 4}
_LOWEST_POINTER, _HIGHEST_POINTER = 1 << 22, 1 << 48


@dataclass
class Definitions:
    """What calls refer to by number."""

    kernels: dict[int, tuple[Kernel, tuple[int, ...]]] = field(default_factory=dict)
    images: dict[int, GpuCode] = field(default_factory=dict)


def _address(memory_type: int, host: int, device: int, array: int) -> tuple[OperandKind, int]:
    kind = _MEMORY_TYPES.get(memory_type, "any")
    return kind, {"host": host, "array": array}.get(kind, device)


def _copy_2d(data: bytes) -> Copy:
    source, destination = (
        Operand(*_address(memory_type, host, device, array), x, y, pitch=pitch)
        for x, y, memory_type, host, device, array, pitch in _SIDE_2D.iter_unpack(data[:112])
    )
    width, height = unpack_words(data[112:])
    return Copy(destination, source, width, height)


def _copy_3d(data: bytes) -> Copy:
    source, destination = (
        Operand(*_address(memory_type, host, device, array), x, y, z, pitch, rows)
        for x, y, z, memory_type, host, device, array, pitch, rows in _SIDE_3D.iter_unpack(
            data[:176]
        )
    )
    width, height, depth = unpack_words(data[176:])
    return Copy(destination, source, width, height, depth)


def _copy(api: str, observer: str, words: tuple[int, ...], data: bytes) -> Copy | None:
    if observer in ("copy2d", "copy3d"):
        return (_copy_2d if observer == "copy2d" else _copy_3d)(data) if data else None
    if observer == "fill2d":
        return Copy(Operand("device", words[0], pitch=words[1]), None, words[3], words[4])
    if observer in _FILL_SIZES:
        return Copy(Operand("device", words[0]), None, words[2] * _FILL_SIZES[observer])
    device: OperandKind = "any" if observer == "copy" and "DtoD" not in api else "device"
    destination = Operand("host" if observer == "download" else device, words[0])
    source = Operand("host" if observer == "upload" else device, words[1])
    pointers = tuple(
        word for word in unpack_words(data) if _LOWEST_POINTER <= word < _HIGHEST_POINTER
    )
    return Copy(destination, source, words[2], pointers=pointers)


def _launch(words: tuple[int, ...], data: bytes, known: Definitions) -> Launch:
    kernel, layout = known.kernels.get(words[0], (Kernel(""), ()))
    spans = [(parameter & 0xFFFFFFFF, parameter >> 32) for parameter in layout]
    arguments = tuple(data[at : at + size] for at, size in spans if at + size <= len(data))
    grid, block = (words[1], words[2], words[3]), (words[4], words[5], words[6])
    return Launch(kernel, grid, block, words[7], words[8], arguments)


def add_details(
    call: Call, observer: str, words: tuple[int, ...], data: bytes, known: Definitions
) -> Call:
    """The call with its arguments decoded."""
    if call.kind == "copy":
        return replace(call, copy=_copy(call.api, observer, words, data))
    if not words:
        return call
    if call.kind == "launch":
        return replace(call, launch=_launch(words, data, known))
    if call.kind == "allocate":
        return replace(call, request=Request(words[0], words[1], words[2]))
    if call.kind in ("load", "symbol"):
        name = data.decode(errors="replace")
        code = known.images.get(words[0]) if call.result else None
        return replace(call, name=name, code=code, values=words[1:])
    return replace(call, values=words)
