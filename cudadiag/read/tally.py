"""Keeps a stream of events bounded."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from cudadiag.model.events import ApiError, Assertion, Event, Fault, Notice, Race

KEPT_PER_SITE = 1000
KEPT_IN_ALL = 20_000


def _site(event: Event) -> object:
    device = event.frames()[:1] if isinstance(event, Fault | Race | Assertion) else ()
    return _sort(event), event.text, event.stack[:8], device


def _sort(event: Event) -> object:
    """What must stay apart even when there are too many sites, so that no cause is lost."""
    if isinstance(event, Fault):
        return event.kind, event.space
    if isinstance(event, ApiError):
        return event.error, event.tolerated
    return event.topic if isinstance(event, Notice) else type(event)


def tally(events: Iterable[Event], max_sites: int = KEPT_IN_ALL) -> list[Event]:
    """The first events of each site, in order. Later ones are added to its last event's count."""
    kept: list[Event] = []
    places: set[object] = set()
    seen: Counter[object] = Counter()
    last: dict[object, int] = {}
    extra: Counter[int] = Counter()
    for event in events:
        place = _site(event)
        if len(places) < max_sites:
            places.add(place)
        site: object = (place if place in places else _sort(event)), event.rank
        if site not in last and len(last) >= KEPT_IN_ALL:
            site = _sort(event)
        if site in last and (seen[site] >= KEPT_PER_SITE or len(kept) >= KEPT_IN_ALL):
            extra[last[site]] += event.count
            continue
        seen[site] += 1
        last[site] = len(kept)
        kept.append(event)
    for position, count in extra.items():
        kept[position] = replace(kept[position], count=kept[position].count + count)
    return kept
