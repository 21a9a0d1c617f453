"""Keeps a stream of events bounded."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from cudadiag.model.events import Event, Fault

KEPT_PER_SITE = 1000
KEPT_IN_ALL = 20_000


def _site(event: Event) -> object:
    device = event.device_stack[:1] if isinstance(event, Fault) else ()
    return type(event), event.text, event.rank, event.stack[:8], device


def tally(events: Iterable[Event]) -> list[Event]:
    """The first events of each site, in order. Later ones are added to its last event's count."""
    kept: list[Event] = []
    seen: Counter[object] = Counter()
    last: dict[object, int] = {}
    extra: Counter[int] = Counter()
    for event in events:
        site = _site(event)
        if site not in last and len(last) >= KEPT_IN_ALL:
            site = type(event)
        if site in last and (seen[site] >= KEPT_PER_SITE or len(kept) >= KEPT_IN_ALL):
            extra[last[site]] += event.count
            continue
        seen[site] += 1
        last[site] = len(kept)
        kept.append(event)
    for position, count in extra.items():
        kept[position] = replace(kept[position], count=kept[position].count + count)
    return kept
