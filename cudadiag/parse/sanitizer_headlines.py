"""What the first line of a sanitizer record says. The text and the XML share these lines."""

import re
from typing import Any

from cudadiag.facts import errors
from cudadiag.facts.frames import plain_api
from cudadiag.model.events import ApiError, Event, Fault, FaultKind, Leak, Notice
from cudadiag.model.frames import LogLine, Stack

DRIVER_MESSAGE = "CUDA API Error: "

_API_ERROR = re.compile(r"Program hit (.*?) \(error (\d+)\).* on CUDA API call to (\w+)")
_ACCESS = re.compile(r"(?:Potential i|I)nvalid (?:__(\w+)__ )?(\w+) of size ([\d,]+)")
_UNINITIALIZED = re.compile(r"Uninitialized __(\w+)__ memory (\w+) of size ([\d,]+)")
_HOST_READ = re.compile(r"Host API .*access.* to 0x([0-9a-f]+) of size ([\d,]+)", re.IGNORECASE)
_LEAK = re.compile(r"Leaked ([\d,]+) bytes(?: at 0x([0-9a-f]+))?")
_EXCEPTIONS: tuple[tuple[str, FaultKind, dict[str, Any]], ...] = (
    ("stack overflow", "stack-overflow", {}),
    ("warp assert", "assert", {}),
    ("barrier error|deadlock detected", "barrier", {}),
    ("malloc/free|free-before-alloc|double free", "free", {}),
    ("use-after-free", "access", {"problem": "freed", "space": "global"}),
    ("misaligned", "access", {"problem": "misaligned"}),
    ("illegal address", "access", {"problem": "out of bounds", "space": "global"}),
    ("out.of.range shared", "access", {"problem": "out of bounds", "space": "shared"}),
)
_TOOL_ERROR = re.compile(
    r"Internal (Sanitizer|Memcheck) Error|^Error: |Unable to find injection|not a valid executable"
)


def number(text: str) -> int:
    return int(text.replace(",", ""))


def _api_error(match: re.Match[str], common: dict[str, Any]) -> ApiError:
    error = errors.by_text(match[1]) or errors.by_number(int(match[2]))
    return ApiError(error=error.name if error else None, api=plain_api(match[3]), **common)


def event_for(
    headline: str, stack: Stack, origin: LogLine | None, details: dict[str, Any]
) -> Event:
    """`details` are the fields of a `Fault` that the rest of the record gave."""
    common: dict[str, Any] = {"text": headline, "stack": stack, "origin": origin}
    if match := _API_ERROR.match(headline):
        return _api_error(match, common)
    if headline.startswith(DRIVER_MESSAGE):
        return ApiError(error=None, messages=(headline.removeprefix(DRIVER_MESSAGE),), **common)
    if match := _LEAK.match(headline):
        address = int(match[2], 16) if match[2] else details.get("address")
        return Leak(size=number(match[1]), address=address, **common)
    if match := _ACCESS.match(headline) or _UNINITIALIZED.match(headline):
        kind: FaultKind = "uninitialized" if headline.startswith("Un") else "access"
        space, access, size = match[1] or "", match[2], number(match[3])
        return Fault(kind=kind, space=space, access=access, size=size, **common, **details)
    if match := _HOST_READ.match(headline):
        copied: dict[str, Any] = details | {"address": int(match[1], 16), "size": number(match[2])}
        return Fault(kind="uninitialized", space="global", access="copy", **common, **copied)
    for pattern, kind, implied in _EXCEPTIONS:
        if re.search(pattern, headline, re.IGNORECASE):
            return Fault(kind=kind, **common, **details | implied)
    if details.get("thread") or details.get("device_stack"):
        return Fault(kind="exception", **common, **details)
    if _TOOL_ERROR.search(headline):
        return Notice(topic="sanitizer-error", **common)
    is_warning = re.match(r"(Internal Sanitizer )?Warning", headline, re.IGNORECASE)
    return Notice(topic="sanitizer-warning" if is_warning else "unknown-record", **common)
