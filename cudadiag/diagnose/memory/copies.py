"""Where each side of a copy points, and whether it fits there."""

from dataclasses import dataclass

from cudadiag.diagnose.memory.addresses import Place, PlaceKind, buffer_before, locate
from cudadiag.model.trace import Allocation, Call, Copy, Operand, Process


@dataclass(frozen=True, slots=True)
class Side:
    """`start` and `length` span the bytes that the copy touches. `buffer` is the one meant."""

    name: str
    operand: Operand
    place: Place
    start: int
    length: int
    buffer: Allocation | None

    @property
    def offset(self) -> int:
        return self.start - self.buffer.address if self.buffer else 0

    @property
    def overruns(self) -> bool:
        # Mappings may lie end to end, and a copy may then run from one into the next.
        if self.buffer is None or self.buffer.kind in ("array", "mapped") or not self.length:
            return False
        return self.offset < 0 or self.offset + self.length > self.buffer.size


def _span(operand: Operand, copy: Copy) -> tuple[int, int]:
    layer = operand.pitch * (operand.rows or copy.height)
    start = operand.address + operand.x + operand.y * operand.pitch + operand.z * layer
    if not (copy.width and copy.height and copy.depth):
        return start, 0
    return start, (copy.depth - 1) * layer + (copy.height - 1) * operand.pitch + copy.width


def earlier_addresses(name: str, call: Call, process: Process) -> list[int]:
    """Where one side pointed in the copies that the same line made before, with success."""
    earlier = (other for other in process.calls if other.sequence < call.sequence)
    copies = (other.copy for other in earlier if not other.result and other.stack == call.stack)
    operands = (getattr(copy, name) for copy in copies if copy)
    return [operand.address for operand in operands if operand]


def _buffer_meant(
    name: str, place: Place, length: int, call: Call, process: Process
) -> Allocation | None:
    if place.kind not in ("live", "unknown"):
        return None
    # A loop that strides through one buffer may step right over its end, even into a neighbour.
    walk = earlier_addresses(name, call, process) if call.result else []
    if len(walk) >= 2 and place.address - walk[-1] == walk[-1] - walk[-2] != 0:
        last, before = (locate(at, process, call.sequence).allocation for at in walk[-2:])
        if last and last is before:
            return last
    if place.allocation:
        return place.allocation
    below = buffer_before(place.address, process, call.sequence)
    reached = locate(place.address + length - 1, process, call.sequence)
    if reached.kind == "live" and reached.allocation:
        gap = reached.allocation.address - place.address
        if not below or gap < place.address - below.end:
            return reached.allocation
    return below if below and place.address - below.end <= 16 * below.size else None


def _array_side(name: str, operand: Operand, call: Call, process: Process) -> Side:
    arrays = (b for b in reversed(process.allocations) if b.kind == "array")
    earlier = (array for array in arrays if array.made.sequence < call.sequence)
    array = next((array for array in earlier if array.address == operand.address), None)
    kind: PlaceKind = "unknown"
    if array:
        kind = "freed" if array.is_freed_at(call.sequence) else "live"
    return Side(name, operand, Place(kind, operand.address, array), operand.address, 0, array)


def _side(name: str, operand: Operand, copy: Copy, call: Call, process: Process) -> Side:
    if operand.kind == "array":
        return _array_side(name, operand, call, process)
    start, length = _span(operand, copy)
    place = locate(operand.address, process, call.sequence)
    is_plain_host = operand.kind == "host" and place.kind != "live"
    buffer = None if is_plain_host else _buffer_meant(name, place, length, call, process)
    return Side(name, operand, place, start, length, buffer)


def sides_of(call: Call, process: Process) -> list[Side]:
    """A copy's destination and, unless it is a memset, its source."""
    if call.copy is None:
        return []
    operands = {"destination": call.copy.destination, "source": call.copy.source}
    return [_side(name, each, call.copy, call, process) for name, each in operands.items() if each]


def slipped_through(call: Call, process: Process) -> bool:
    """Whether the driver accepted an overrun, as it does inside the sanitizer's padding."""
    return not call.result and any(
        side.overruns
        and side.buffer is not None
        and side.buffer.kind in ("device", "managed")
        and 0 <= side.offset < side.buffer.size + 128
        and side.offset + side.length <= side.buffer.size + 512
        for side in sides_of(call, process)
    )
