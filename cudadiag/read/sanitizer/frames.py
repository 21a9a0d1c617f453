"""A frame of a backtrace, in the layouts of every sanitizer generation and of cuda-memcheck."""

import re
from functools import lru_cache

from cudadiag.model.frames import Frame
from cudadiag.read.patterns import HEX, loosely

_HOST_OFFSET = loosely(rf"\[{HEX}\]")
_TRAILING_LINE = re.compile(r":(\d{1,9})\s*$")
_LEADING_PLACE = re.compile(r"((?:[A-Za-z]:)?[^:(<]+):(\d{1,9}):(.*)")
_MODULE = re.compile(r"\.{0,2}/|[A-Za-z]:\\|[^\s(]+\.(so|dll|exe|pyd|dylib)\b", re.IGNORECASE)
_EXPORT = re.compile(r" \((\S+) \+ 0x[0-9a-f]+\)$")
_OFFSET_FIRST = loosely(rf"{HEX} in (.*)")
_OFFSET_AFTER = loosely(rf"\+{HEX}(?: in (.+?):(\d{{1,9}})(?!\d))?")
_OLD_SUFFIX = re.compile(r" : 0x([0-9a-f]{1,16})\)$")


def _named_place(text: str, module: str, offset: int | None) -> Frame:
    """Reads `FILE:LINE:FUNCTION`, `FUNCTION in FILE:LINE` or just `FUNCTION`."""
    if (line := _TRAILING_LINE.search(text)) and " in " in f" {text}":
        function, _, file = f" {text[: line.start()]}".partition(" in ")
        return Frame(function.strip(), file, int(line[1]), module, offset)
    if place := _LEADING_PLACE.match(text):
        return Frame(place[3].strip(), place[1], int(place[2]), module, offset)
    return Frame(text, module=module, offset=offset)


@lru_cache(maxsize=1 << 12)
def host_frame(text: str) -> Frame:
    """`text` is what follows `Host Frame:`."""
    found = _HOST_OFFSET.search(text)
    if found is None:
        return _named_place(text.strip(), "", None)
    head, tail, offset = text[: found.start()].strip(), text[found.end() :], int(found[1], 16)
    module = tail.strip()[2:].strip() if tail.strip().startswith("in") else ""
    if not module and not _LEADING_PLACE.match(head):
        if export := _EXPORT.search(head):
            # cuda-memcheck names the nearest exported symbol, which may be far away.
            return Frame(export[1], module=head[: export.start()], offset=offset)
        if _MODULE.match(head):
            return Frame(module=head, offset=offset)
    return _named_place(head, module, offset)


@lru_cache(maxsize=1 << 12)
def device_frame(text: str) -> Frame:
    """`text` is what follows `at` or `Device Frame:`."""
    text = text.strip()
    if found := _OFFSET_FIRST.match(text):
        return _named_place(found[2].strip(), "", int(found[1], 16))
    if found := _OFFSET_AFTER.search(text):
        function = text[: found.start()].strip()
        return Frame(function, (found[2] or "").strip(), int(found[3] or 0), "", int(found[1], 16))
    if found := _OLD_SUFFIX.search(text):
        return _named_place(text[: found.start()].partition(" (")[0], "", int(found[1], 16))
    if found := _HOST_OFFSET.search(text):
        return _named_place(text[: found.start()].strip(), "", int(found[1], 16))
    return _named_place(text, "", None)
