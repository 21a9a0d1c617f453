"""Which of a launch's pointers a run of bad accesses went through.

The sanitizer's "nearest allocation" is often a neighbour, so the launch's own arguments decide.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from cudadiag.facts.addresses import NULL_PAGES, Place, buffer_before, locate
from cudadiag.facts.names import element_size, parameter_types, pointee
from cudadiag.model.events import Fault
from cudadiag.model.gpu import Dim3
from cudadiag.model.trace import Allocation, Call, Launch, Process

_WRAP = 1 << 32
_NEARBY = 1 << 20


@dataclass(frozen=True, slots=True)
class Pointer:
    """A pointer that a kernel was given.

    `field` is its offset inside a struct argument. `upload` is the copy that put it into device
    memory. `declared` says that the signature calls it a pointer, so a zero is a null.
    """

    place: Place
    argument: int | None = None
    field: int | None = None
    upload: Call | None = None
    element: str = ""
    declared: bool = False
    read_only: bool = False

    @property
    def value(self) -> int:
        return self.place.address

    def __str__(self) -> str:
        if self.upload:
            return "a pointer inside data copied to the GPU"
        if self.argument is None:
            return "a pointer"
        inside = "" if self.field is None else f"the field at byte {self.field} of "
        return f"{inside}argument {self.argument + 1}"


@dataclass(frozen=True, slots=True)
class Suspect:
    """The pointer that best explains some accesses. `decided` says that no other comes close.

    `wrap` is the element size at which a 32-bit index wrapped, if that is what fits.
    `on_line` says that the addresses, followed back to thread 0, lead to this pointer.
    """

    pointer: Pointer
    distance: int
    decided: bool
    wrap: int = 0
    on_line: bool = False


def argument_types(launch: Launch) -> list[str]:
    """One type for each argument; empty strings where the kernel's name does not give them."""
    types = parameter_types(launch.kernel.signature)
    return types if len(types) == len(launch.arguments) else [""] * len(launch.arguments)


def integer_arguments(launch: Launch) -> dict[int, int]:
    """The arguments that are, or may be, integers, by position."""
    return {
        position: int.from_bytes(data, "little", signed=True)
        for position, (data, name) in enumerate(
            zip(launch.arguments, argument_types(launch), strict=True)
        )
        if len(data) in (4, 8) and (not name or name.split()[-1] in ("int", "long", "unsigned"))
    }


def _argument_pointers(launch: Launch, process: Process | None, moment: int) -> Iterator[Pointer]:
    for position, (data, name) in enumerate(
        zip(launch.arguments, argument_types(launch), strict=True)
    ):
        element = pointee(name)
        if not element and element_size(name):
            continue
        whole = len(data) == 8 and (bool(element) or not name)
        for offset in range(0, len(data) - 7, 8):
            place = locate(int.from_bytes(data[offset : offset + 8], "little"), process, moment)
            # In a struct or an untyped argument, a number that points nowhere is just a number.
            if element or place.kind not in ("unknown", "null") or place.address == 0:
                read_only = name.replace(" ", "").endswith("const*")
                field = None if whole else offset
                yield Pointer(place, position, field, None, element, bool(element), read_only)


def pointers_of(launch: Launch, process: Process | None, moment: int) -> list[Pointer]:
    """The launch's pointers, then those that were copied into its buffers or into symbols."""
    pointers = list(_argument_pointers(launch, process, moment))
    if process is None:
        return pointers
    reachable = [p.place.allocation for p in pointers if p.place.allocation]
    reachable += [buffer for buffer in process.allocations if buffer.kind == "symbol"]
    latest = {
        call.copy.destination.address: call
        for call in process.calls
        if call.copy and call.sequence < moment and not call.result
    }
    for destination, call in latest.items():
        if call.copy and call.copy.pointers and any(b.holds(destination) for b in reachable):
            places = (locate(word, process, moment) for word in call.copy.pointers)
            pointers += [Pointer(place, upload=call) for place in places if place.kind != "unknown"]
    return pointers


def _flat(index: Dim3, shape: Dim3) -> int:
    return index[0] + shape[0] * (index[1] + shape[1] * index[2])


def thread_number(fault: Fault, launch: Launch) -> int | None:
    """A faulting thread's position in the whole grid."""
    if fault.thread is None or fault.block is None:
        return None
    per_block = launch.block[0] * launch.block[1] * launch.block[2]
    return _flat(fault.block, launch.grid) * per_block + _flat(fault.thread, launch.block)


def stride_and_origin(faults: Sequence[Fault], launch: Launch) -> tuple[int, int] | None:
    """Fits `address = origin + stride * thread` to the faults, if they all lie on one line."""
    points = {
        (number, fault.address)
        for fault in faults
        if fault.address is not None and (number := thread_number(fault, launch)) is not None
    }
    if not points:
        return None
    (first, low), (last, high) = min(points), max(points)
    stride = (high - low) // (last - first) if last != first else faults[0].size
    origin = low - stride * first
    return (stride, origin) if all(origin + stride * n == at for n, at in points) else None


def _extent(place: Place) -> tuple[int, int]:
    if place.allocation:
        return place.allocation.address, place.allocation.end
    if place.variable and place.kind == "symbol":
        return place.variable.address, place.variable.address + place.variable.size
    return place.address, place.region.end if place.region else place.address + 1


def _wrap(pointer: Pointer, addresses: Sequence[int], size: int) -> int:
    """The element size at which moving every address by 2^32 elements explains it, or 0."""
    buffer = pointer.place.allocation
    if buffer is None or pointer.place.kind != "live":
        return 0
    for element in dict.fromkeys([element_size(pointer.element) or size or 1, size or 1, 1]):
        span = _WRAP * element
        offsets = [address - pointer.value for address in addresses]
        overflowed = all(
            -span // 2 <= o < 0 and buffer.holds(pointer.value + o + span) for o in offsets
        )
        went_negative = all(span - _NEARBY * element <= o < span for o in offsets)
        if overflowed or (went_negative and buffer.end < min(addresses) - _NEARBY):
            return element
    return 0


def _distance(pointer: Pointer, addresses: Sequence[int], size: int) -> int:
    """How far the closest bad access lies outside what the pointer points into."""
    start, end = _extent(pointer.place)
    return min(max(start - address - size, address - end, 0) for address in addresses)


def _same_target(first: Pointer, second: Pointer) -> bool:
    return _extent(first.place)[0] == _extent(second.place)[0] or (
        first.place.kind == second.place.kind == "null"
    )


def find_suspect(
    faults: Sequence[Fault], pointers: Sequence[Pointer], launch: Launch | None
) -> Suspect | None:
    """The pointer that the faults, which all have addresses, most likely went through."""
    addresses = [fault.address for fault in faults if fault.address is not None]
    if not addresses or not pointers:
        return None
    size, writes = faults[0].size, faults[0].access != "read"
    line = stride_and_origin(faults, launch) if launch else None

    def rank(suspect: Suspect) -> tuple[int, ...]:
        pointer = suspect.pointer
        # Thread 0's own address is at its pointer, give or take a few steps, however far the
        # threads that were reported have strayed.
        on_line = bool(line and abs(line[1] - pointer.value) <= 4 * max(abs(line[0]), size))
        inside_freed = (
            pointer.place.kind == "freed"
            and _extent(pointer.place)[0] <= addresses[0] < _extent(pointer.place)[1]
        )
        # Running off the end is far more common than running off the start.
        below = max(addresses) < pointer.value and not suspect.wrap
        return (
            not on_line, suspect.distance, writes and pointer.read_only, not inside_freed, below,
            not pointer.declared, pointer.upload is not None,
        )  # fmt: skip

    suspects = []
    for pointer in pointers:
        wrap = _wrap(pointer, addresses, size)
        suspects.append(
            Suspect(pointer, 0 if wrap else _distance(pointer, addresses, size), False, wrap)
        )
    best, *rest = sorted(suspects, key=rank)
    rivals = [other for other in rest if not _same_target(other.pointer, best.pointer)]
    if writes and not best.pointer.read_only:
        rivals = [other for other in rivals if not other.pointer.read_only]
    on_line = not rank(best)[0]
    alone = all(other.distance > 8 * best.distance and not other.wrap for other in rivals)
    decided = on_line or (alone and (best.distance < _NEARBY or not rivals))
    return replace(best, decided=decided, on_line=on_line)


def buffer_of(pointer: Pointer, process: Process | None, moment: int) -> Allocation | None:
    """The buffer that a pointer is in, or that it was moved just past."""
    if pointer.place.allocation or pointer.place.kind != "unknown" or pointer.value < NULL_PAGES:
        return pointer.place.allocation
    buffer = buffer_before(pointer.value, process, moment)
    return buffer if buffer and pointer.value - buffer.end <= 16 * buffer.size else None
