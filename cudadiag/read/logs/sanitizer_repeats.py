"""Counts the repeats of a sanitizer record without parsing them, which makes huge logs quick."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from cudadiag.model.events import Event
from cudadiag.model.frames import LogLine
from cudadiag.read.sanitizer.text import MARKER, Summary, read_text
from cudadiag.read.tally import KEPT_PER_SITE

_THREAD_AND_ADDRESS = re.compile(
    r"by thread [(),\d]+ in block [(),\d]+\n(?:=========     (?:Ac|Ad|and is)[^\n]*\n)*"
)
_LEAK_ADDRESS = re.compile(r"(========= Leaked [\d,]+ bytes) at 0x\w+")
_TIMESTAMP = re.compile(r"\n\[?(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d[.,]?\d{0,9}Z?\]? (?=={9})")
_LARGE_BLOCK = 1 << 18
_READ_IN_FULL = 3 * KEPT_PER_SITE
_READ_LATER_PER_SITE = 8
_MAX_SITES = 1000
_MAX_RECORD_LETTERS = 32_000


def _site(record: str) -> str:
    """The record without what differs from one thread to the next."""
    start = record.find("by thread")
    if start >= 0 and (match := _THREAD_AND_ADDRESS.match(record, start)):
        return record[:start] + record[match.end() :]
    leak = _LEAK_ADDRESS.match(record)
    return leak[1] + record[leak.end() :] if leak else record


@dataclass
class Repeats:
    """Sites are known by their hash, so that long backtraces take no memory."""

    source: str
    _read: Counter[int] = field(default_factory=Counter)
    _read_in_all: int = 0
    _skipped: dict[int, int] = field(default_factory=dict)
    _examples: dict[int, Event] = field(default_factory=dict)

    def thinned(self, text: str, first: int) -> tuple[list[tuple[int, str]], int]:
        """The stretches of a block that still need reading, and the next block's first line.

        Each stretch comes with the number of its own first line.
        """
        if len(text) > _LARGE_BLOCK and f" {MARKER} " in text:
            text = _TIMESTAMP.sub("\n", text)  # a CI's timestamps make every record differ
        gap = f"{MARKER} \n" if f"\n{MARKER} \n" in text else f"{MARKER}\n"
        records, skipped = text.split(f"\n{gap}"), self._skipped
        stretches = []
        kept: list[str] = []
        number = first
        for position, record in enumerate(records, 1):
            is_whole = 1 < position < len(records)
            site = hash(_site(record)) if is_whole else 0
            if is_whole and (site in skipped or self._has_enough(site, record, number)):
                skipped[site] += 1
                if kept:
                    stretches.append((first, f"\n{gap}".join(kept)))
                    kept = []
            else:
                first = first if kept else number
                kept.append(record)
            number += record.count("\n") + 2
        return [*stretches, (first, f"\n{gap}".join(kept))], number - 2

    def _has_enough(self, site: int, record: str, number: int) -> bool:
        if site not in self._read and len(self._read) >= 50 * _MAX_SITES:
            return False
        self._read[site] += 1
        self._read_in_all += 1
        wanted = KEPT_PER_SITE if self._read_in_all < _READ_IN_FULL else _READ_LATER_PER_SITE
        is_full = len(self._skipped) >= _MAX_SITES
        if self._read[site] <= wanted or is_full or len(record) > _MAX_RECORD_LETTERS:
            return False
        lines, summary = record.split("\n"), Summary()
        if not all(line.startswith(MARKER) for line in lines):
            return False
        events = list(read_text(lines, summary))
        if len(events) != 1 or summary != Summary():
            return False
        self._examples[site] = replace(events[0], origin=LogLine(self.source, number))
        self._skipped[site] = 0
        return True

    def events(self) -> Iterator[Event]:
        """One event for each site, which counts its skipped records."""
        for site, event in self._examples.items():
            yield replace(event, count=event.count * self._skipped[site])
