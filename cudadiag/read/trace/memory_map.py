"""/proc/PID/maps, reduced to the ordinary memory that a host pointer can point into."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator

from cudadiag.model.trace import Region, RegionKind

_LINE = re.compile(r"^([0-9a-f]+)-([0-9a-f]+) (\S{4}) \S+ \S+ \S+ *(.*)$", re.MULTILINE)


def host_regions(
    maps: str, stack_addresses: Iterable[int], modules: Iterable[tuple[int, int, str]]
) -> Iterator[Region]:
    """Threads' stacks and a file's zeroed data are unnamed, so the other arguments tell them."""
    on_stacks = sorted(stack_addresses)
    loaded = list(modules)
    for start_text, end_text, permissions, name in _LINE.findall(maps):
        start, end = int(start_text, 16), int(end_text, 16)
        # The driver reserves GPU addresses as unreadable ranges, and maps its own from /dev.
        if permissions[0] != "r" or name.startswith("/dev/"):
            continue
        owner = next(
            ((high, path) for low, high, path in loaded if low < end and start < high), None
        )
        if owner:
            static_end = min(end, (owner[0] + 4095) >> 12 << 12)
            yield Region("static", start, static_end, owner[1])
            if static_end < end:
                yield Region("heap", static_end, end)
            continue
        kind: RegionKind = "mapped" if name.startswith("/") else "heap"
        if name == "[stack]" or bisect_left(on_stacks, start) < bisect_left(on_stacks, end):
            kind = "stack"
        yield Region(kind, start, end, name if kind == "mapped" else "")
