"""Makes text from the program safe to show, and paths short."""

import re

from cudadiag.model.frames import Location
from cudadiag.model.report import Report

# Control characters, line separators, direction overrides and lone surrogates.
_UNSAFE = re.compile(
    "[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(text: str) -> str:
    """One line that cannot move the cursor, change colours or reorder what is around it."""
    return _UNSAFE.sub("\ufffd", text).expandtabs(4)


def short_path(file: str, report: Report) -> str:
    """Relative to the folder that the program ran in, where it lies below that."""
    return file.removeprefix(report.root.rstrip("/") + "/") if report.root.strip("/") else file


def place_text(location: Location, report: Report) -> str:
    return f"{short_path(location.file, report)}:{location.line}"
