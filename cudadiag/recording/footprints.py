"""Adds to each unordered launch what its kernel does, where the program holds that as PTX."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache

from cudadiag.cuda.frames import is_library_module
from cudadiag.cuda.names import demangle, short_name
from cudadiag.model.ordering import Access, Footprint, Pair
from cudadiag.model.trace import Call, Launch, Process
from cudadiag.read.binary import fatbin
from cudadiag.read.binary.mapping import UNREADABLE, mapped
from cudadiag.read.ptx.code import Code, entries, read_code
from cudadiag.read.ptx.footprints import Footprints
from cudadiag.read.ptx.pointers import Slot

_PTX_BYTES, _STEPS = 256 << 20, 2_000_000


def _texts(path: str, arch: int) -> Iterator[str]:
    """Of each fat binary, the PTX that is closest to the GPU's own architecture."""
    room = _PTX_BYTES
    with mapped(path) as data:
        for binary in fatbin.scattered_fat_binaries(data, 0, len(data)):
            usable = {
                entry.target.arch: entry
                for entry in binary.entries
                if entry.readable and entry.target and entry.target.kind == "ptx"
            }
            best = usable.get(max((each for each in usable if each <= arch), default=0))
            if best and (room := room - best.size) >= 0:
                yield fatbin.payload(data, best).decode(errors="replace")


def _codes(path: str, arch: int, signatures: set[str]) -> dict[str, Code]:
    """A name that two different kernels have, as static ones may, is left out."""
    found: dict[str, dict[object, Code]] = defaultdict(dict)
    names = set(map(short_name, signatures))
    with suppress(*UNREADABLE):
        for text in _texts(path, arch):
            for symbol, start in entries(text):
                if any(name in symbol for name in names) and demangle(symbol) in signatures:
                    code = read_code(text, start)
                    found[demangle(symbol)][code.instructions] = code
    return {name: codes.popitem()[1] for name, codes in found.items() if len(codes) == 1}


def _own_file(call: Call) -> str:
    """The file that launched the kernel, which holds its code, unless that is a library's."""
    modules = (frame.module for frame in call.stack if "libcuda" not in frame.module)
    return next((module for module in modules if module), "")


def _ends(access: Access) -> set[int]:
    """The first and last bytes that it surely touches in each way."""
    if access.use != "argument":
        return {access.start, access.end - 1}
    spans = access.footprint.spans if access.footprint else ()
    firsts = {effect: start for start, _, effect in reversed(spans)}
    lasts = {effect: end - 1 for _, end, effect in spans}
    return {*firsts.values(), *lasts.values()}


def with_footprints(process: Process) -> Process:
    assert process.ordering
    pairs = process.ordering.pairs
    wanted = {a.call for p in pairs for a in (p.earlier, p.later) if a and a.parameter is not None}
    launches = {
        call.sequence: (file, call.launch)
        for call in process.calls
        if call.sequence in wanted
        and call.launch
        and not is_library_module(file := _own_file(call))
    }
    arch = max((device.arch for device in process.devices), default=0)
    signatures = {launch.kernel.signature for _, launch in launches.values()}
    codes = {file: _codes(file, arch, signatures) for file in {f for f, _ in launches.values()}}
    footprints = Footprints(_STEPS)

    @cache
    def of_launch(file: str, launch: Launch) -> dict[Slot, Footprint]:
        code = codes[file].get(launch.kernel.signature)
        return footprints.of(code, launch) if code else {}

    def completed(access: Access) -> Access:
        if access.parameter is None or access.call not in launches:
            return access
        found = of_launch(*launches[access.call]).get((access.parameter, access.offset))
        return replace(access, footprint=found)

    def searched(access: Access, other: Access | None) -> Access:
        """Where two ranges overlap in part, an end of one lies somewhere inside the other."""
        if not (other and access.footprint and access.parameter is not None):
            return access
        file, launch = launches[access.call]
        code, slot = codes[file][launch.kernel.signature], (access.parameter, access.offset)
        found = footprints.with_spans_at(_ends(other), code, launch, slot, access.footprint)
        return replace(access, footprint=found)

    def with_searches(pair: Pair) -> Pair:
        later = pair.later and searched(pair.later, pair.earlier)
        return replace(pair, earlier=searched(pair.earlier, pair.later), later=later)

    def with_both(pair: Pair) -> Pair:
        later = pair.later and completed(pair.later)
        return replace(pair, earlier=completed(pair.earlier), later=later)

    # The first pair of each two places comes first, in case the steps run out.
    pairs = tuple(map(with_both, sorted(pairs, key=lambda pair: not pair.count)))
    pairs = tuple(map(with_searches, pairs))
    return replace(process, ordering=replace(process.ordering, pairs=pairs))
