"""Any text log: the sanitizer's records, and the errors printed between them."""

from collections.abc import Iterable, Iterator

from cudadiag.model.events import Event
from cudadiag.read.logs.lines import unwrapped
from cudadiag.read.logs.phrasebook import Phrasebook
from cudadiag.read.logs.printed_errors import read_printed
from cudadiag.read.logs.sanitizer_log import SHORTEST_MARKER, SanitizerLog, restore_markers
from cudadiag.read.logs.sanitizer_repeats import Repeats


def read_text_log(
    blocks: Iterable[str], sanitizer: SanitizerLog, book: Phrasebook
) -> Iterator[Event]:
    """The events, nearly in order: a record comes when it ends, and skipped repeats come last."""
    repeats, first = Repeats(sanitizer.source), 1
    described: set[object] = set()
    for block in blocks:
        lines, first = repeats.thinned(block, first)
        others = sanitizer.read(restore_markers(unwrapped(lines, SHORTEST_MARKER)))
        yield from sanitizer.finished_events()
        yield from read_printed(others, book, sanitizer.source, described)
    yield from sanitizer.finished_events(at_end=True)
    yield from repeats.events()
