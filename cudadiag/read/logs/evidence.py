"""Reads the evidence out of the logs that the user brought."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

from cudadiag.model.errors import InputError
from cudadiag.model.events import Event, Leak, Notice
from cudadiag.model.evidence import Evidence, Gap
from cudadiag.read.logs.blocks import read_blocks
from cudadiag.read.logs.files import CutArchiveError, NotALogError, files_below, read_chunks
from cudadiag.read.logs.sanitizer_log import SanitizerLog
from cudadiag.read.logs.text import read_text_log
from cudadiag.read.logs.xml import is_xml, read_xml_log
from cudadiag.read.sanitizer.text import Summary
from cudadiag.read.sanitizer.xml import DamagedXmlError
from cudadiag.read.sources import read_sources
from cudadiag.read.tally import tally

MAX_SITES = 300
_RANK_IN_PATH = re.compile(r"(?:(?<![a-z])rank[-_.]?|attempt_\d+/)(\d{1,6})(?!\d)", re.IGNORECASE)
_CHECK = "`cudadiag run ./your-program` checks the program itself."


@dataclass
class _Reading:
    """One log while it is read. `name` is how reports show it."""

    path: str
    name: str
    gaps: list[Gap] = field(default_factory=list)

    def miss(self, text: str) -> None:
        self.gaps.append(Gap(f"{self.name} {text}", blocking=True))

    def chunks(self) -> Iterator[bytes]:
        try:
            yield from read_chunks(self.path)
        except CutArchiveError:
            self.miss("is a damaged gzip file, and was read only in part. Fetch it again.")

    def xml_events(self, blocks: Iterable[str]) -> Iterator[Event]:
        try:
            yield from read_xml_log(blocks, self.name)
        except DamagedXmlError as error:
            self.miss(f"is damaged ({error}), so the rest was not read. Try the text log.")

    def check_summary(self, sanitizer: SanitizerLog, events: list[Event]) -> None:
        """Only a sanitizer's summary shows that the whole run was checked."""
        summary = sanitizer.summary
        read = sum(event.count for event in events if not event.printed)
        if not sanitizer.seen:
            shows = (
                "shows only the errors that were printed"
                if events
                else "holds no CUDA error or sanitizer report that cudadiag knows"
            )
            self.miss(f"{shows}. {_CHECK}")
        elif summary.no_cuda_call:
            self.miss(f"says that the sanitizer saw no CUDA call, so nothing was checked. {_CHECK}")
        elif summary.total is None or summary.unfinished:
            self.miss("ends before the sanitizer's summary, so later errors may be missing.")
        elif summary.total - summary.unprinted > read:
            self.miss(f"holds {read:,} of the {summary.total:,} reports that its summary counts.")


def _summed_up_only(summary: Summary, events: list[Event]) -> list[Event]:
    """What the closing lines say, when no record says more."""
    if any(not event.tolerated for event in events) or not summary.origin:
        return []
    if summary.no_cuda_call:
        text = "the program ended before the sanitizer saw a CUDA call"
        return [Notice(topic="sanitizer-error", text=text, origin=summary.origin)]
    if summary.leaks:
        # Only the total is known, so the first leak takes what does not divide evenly.
        size, rest = divmod(summary.leaked_bytes, summary.leaks)
        first = Leak(text="LEAK SUMMARY", size=size + rest, origin=summary.origin)
        others = replace(first, size=size, count=summary.leaks - 1)
        return [first, others] if others.count else [first]
    if summary.program_crashed and summary.total is None:
        text = "the program crashed before the sanitizer had any result"
        return [Notice(topic="sanitizer-error", text=text, origin=summary.origin)]
    if summary.total:
        text = f"the sanitizer counted {summary.total:,}, but the log holds none of its reports"
        return [Notice(topic="unknown-record", text=text, origin=summary.origin)]
    return []


def _read_log(path: str, root: Path) -> Evidence:
    reading = _Reading(path, "stdin" if path == "-" else path)
    sanitizer = SanitizerLog(reading.name)
    rest = read_blocks(reading.chunks())
    first = next(rest, "")
    blocks = chain([first], rest)
    if is_xml(first):
        events = tally(reading.xml_events(blocks), MAX_SITES)
    else:
        events = tally(read_text_log(blocks, sanitizer), MAX_SITES)
        events.sort(key=lambda event: event.origin.line if event.origin else 0)
        reading.check_summary(sanitizer, events)
        events += _summed_up_only(sanitizer.summary, events)
    places = {(frame.file, frame.line) for event in events for frame in event.frames()}
    return Evidence(
        events=tuple(events),
        gaps=tuple(reading.gaps),
        sources=read_sources(places, root, confined=True),
        program_failed=sanitizer.summary.program_failed,
        unreported=sanitizer.summary.unprinted,
    )


def _read_folder(folder: Path, root: Path) -> Iterator[Evidence]:
    paths = files_below(folder)
    if not paths:
        raise InputError(f"{folder} holds no log; check the path")
    for path in paths:
        try:
            evidence = _read_log(str(path), root)
        except NotALogError:
            text = f"{path} is not text, and was not read. Name it on its own to see why."
            evidence = Evidence(gaps=(Gap(text, blocking=True),))
        rank = _RANK_IN_PATH.search(path.relative_to(folder).as_posix())
        yield replace(evidence, rank=int(rank[1])) if rank else evidence


def read_logs(name: str, root: Path) -> Iterator[Evidence]:
    """`name` is a file, a folder, or `-` for stdin. Sources are read only from below `root`."""
    if name != "-" and Path(name).is_dir():
        yield from _read_folder(Path(name), root)
    else:
        yield _read_log(name, root)
