"""Cuts a long trace down to what a diagnosis can use."""

import bisect
from collections.abc import Iterator
from dataclasses import replace

from cudadiag.cuda.names import short_name
from cudadiag.model.trace import Allocation, Call, Process
from cudadiag.read.trace.records import unpack_words
from cudadiag.recording.mentions import Mentions

_SMALL = 2000
_LATEST = 200
_PER_SITE = 8


def _pointers(call: Call) -> Iterator[int]:
    yield from call.values[:1]
    for argument in call.launch.arguments if call.launch else ():
        yield from unpack_words(argument)
    if call.copy:
        yield from call.copy.pointers
        yield from (side.address for side in (call.copy.destination, call.copy.source) if side)


def addresses_in(process: Process, mentions: Mentions) -> list[int]:
    """Every number in the calls and findings that may be an address, in order."""
    return sorted(mentions.addresses.union(*map(_pointers, process.calls)))


def _any_between(ordered: list[int], start: int, end: int) -> bool:
    return bisect.bisect_left(ordered, start) < bisect.bisect_left(ordered, end)


def _kept_calls(process: Process, mentions: Mentions) -> tuple[Call, ...]:
    if len(process.calls) <= _SMALL:
        return process.calls
    first_failure = next((i for i, call in enumerate(process.calls) if call.result >= 700), None)
    end = len(process.calls) if first_failure is None else first_failure
    sites: dict[tuple[int, int], list[Call]] = {}
    kept = {call.sequence: call for call in process.calls[max(end - _LATEST, 0) : end]}
    for call in process.calls:
        sites.setdefault((id(call.stack), call.result), []).append(call)
        if call.launch and short_name(call.launch.kernel.signature) in mentions.kernels:
            kept[call.sequence] = call
    for calls in sites.values():
        is_rare = calls[0].result or calls[0].kind == "copy"
        ends = calls[:_PER_SITE] + calls[-_PER_SITE:] if is_rare else [calls[0], calls[-1]]
        kept |= {call.sequence: call for call in ends}
    return tuple(call for _, call in sorted(kept.items()))


def _kept_allocations(process: Process, addresses: list[int]) -> tuple[Allocation, ...]:
    if len(process.allocations) <= _SMALL:
        return process.allocations
    moments = [call.sequence for call in process.calls]
    latest_holder = {buffer.address: buffer for buffer in process.allocations}

    def matters(buffer: Allocation) -> bool:
        if buffer.freed is None:
            return True
        is_pointed_at = _any_between(addresses, buffer.address, buffer.end + 1)
        saw_a_call = _any_between(moments, buffer.made.sequence + 1, buffer.freed.sequence + 1)
        return is_pointed_at and (saw_a_call or latest_holder[buffer.address] is buffer)

    return tuple(filter(matters, process.allocations))


def prune(process: Process, mentions: Mentions) -> Process:
    shorter = replace(process, calls=_kept_calls(process, mentions))
    addresses = addresses_in(shorter, mentions)
    regions = tuple(r for r in process.regions if _any_between(addresses, r.start, r.end))
    return replace(shorter, allocations=_kept_allocations(shorter, addresses), regions=regions)
