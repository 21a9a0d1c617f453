"""The details that each of the tracer's roles keeps of a call."""

import re
import struct
from dataclasses import dataclass, field, replace

from cudadiag.model.gpu import GpuCode, Kernel
from cudadiag.model.trace import Call, CallKind, Copy, Launch, Operand, OperandKind, Request
from cudadiag.read.trace.layouts import tensor_map, texture
from cudadiag.read.trace.records import unpack_words

_ROLES: dict[CallKind, str] = {
    "allocate": "allocate allocate_pitch allocate_host create_array create_array3d",
    "copy": "upload download copy copy_peer copy_batch copy2d copy3d copy_node fill_node"
    " fill8 fill16 fill32 fill2d8 fill2d16 fill2d32",
    "launch": "launch launch_ex kernel_node kernel_node_v2 kernel_update",
    "load": "load load_file alias_module get_function get_kernel",
    "free": "release unmap reset",
    "symbol": "get_global",
    "graph-launch": "graph_launch",
    "begin-capture": "begin_capture",
    "end-capture": "end_capture",
    "create-stream": "create_stream",
    "record-event": "record_event",
    "wait-event": "wait_event",
    "wait": "wait await_event",
    "query": "query",
    "host-function": "host_function",
    "destroy": "destroy",
    "init": "init",
    "instantiate": "instantiate",
    "library": "library",
    "crash": "crash",
}
CALL_KINDS = {role: kind for kind, roles in _ROLES.items() for role in roles.split()}
_EVENT_ARGUMENTS = {"record_event": 0, "wait_event": 1, "await_event": 0, "query": 0}
_LIBRARY_REASON = re.compile(r"(?:\[Error\]\[\w+\]|Error: \w+; Reason:) +(.+)")
_FILL_NODE = struct.Struct("<QQ4xIQQ")
_MEMORY_TYPES: dict[int, OperandKind] = {1: "host", 2: "device", 3: "array", 4: "any"}
_SIDE_2D = struct.Struct("<QQI4xQQQQ")
_SIDE_3D = struct.Struct("<QQQ8xI4xQQQ8xQQ")
_FILL_SIZES = {"fill8": 1, "fill16": 2, "fill32": 4}
_FILL_2D_SIZES = {"fill2d8": 1, "fill2d16": 2, "fill2d32": 4}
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


def _fill_node(data: bytes) -> Copy:
    address, pitch, element, width, height = _FILL_NODE.unpack(data)
    return Copy(Operand("device", address, pitch=pitch), None, width * element, height)


_DESCRIBED = {
    "copy2d": _copy_2d, "copy3d": _copy_3d, "copy_node": _copy_3d, "fill_node": _fill_node,
}  # fmt: skip


def _copy(api: str, role: str, words: tuple[int, ...], data: bytes) -> Copy | None:
    if role in _DESCRIBED:
        return _DESCRIBED[role](data) if data else None
    if not words:
        return None
    if role in _FILL_2D_SIZES:
        width = words[3] * _FILL_2D_SIZES[role]
        return Copy(Operand("device", words[0], pitch=words[1]), None, width, words[4])
    if role == "copy_peer":
        return Copy(Operand("device", words[0]), Operand("device", words[2]), words[4])
    if role in _FILL_SIZES:
        return Copy(Operand("device", words[0]), None, words[2] * _FILL_SIZES[role])
    device: OperandKind = (
        "any" if role in ("copy", "copy_batch") and "DtoD" not in api else "device"
    )
    destination = Operand("host" if role == "download" else device, words[0])
    source = Operand("host" if role == "upload" else device, words[1])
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
    call: Call, role: str, words: tuple[int, ...], data: bytes, known: Definitions
) -> Call:
    """The call with its arguments decoded."""
    if call.kind == "copy":
        return replace(call, copy=_copy(call.api, role, words, data))
    if not words:
        return call
    if call.kind == "launch":
        return replace(call, launch=_launch(words, data, known))
    if call.kind == "allocate":
        device = words[3] if words[2] else None
        return replace(call, request=Request(words[0], words[1], words[2], device))
    if call.kind in ("load", "symbol"):
        name = data.decode(errors="replace")
        code = known.images.get(words[0]) if call.result else None
        return replace(call, name=name, code=code, values=words[1:])
    if role == "library":
        reasons = _LIBRARY_REASON.findall(data.decode(errors="replace"))
        return replace(call, values=words, driver_log=tuple(reasons[-1:]))
    if role in ("tensor_map", "texture"):
        return replace(call, layout=(texture if role == "texture" else tensor_map)(words, data))
    has_event = role in _EVENT_ARGUMENTS and not (role == "query" and call.stream)
    return replace(call, values=words, event=words[_EVENT_ARGUMENTS[role]] if has_event else 0)
