"""Pieces that the readers of damaged text share."""

import re
from functools import cache

MAX_LINE = 4096
"""Patterns see no more than this many letters at once, which bounds their work."""

DECIMAL = r"\d[\d,]{0,26}"
HEX = r"0x([0-9a-f]{1,16})"


@cache
def loosely(pattern: str) -> re.Pattern[str]:
    """Matches in any letter case, and where unwrapping a line lost a space."""
    return re.compile(pattern.replace(" ", r"\s?"), re.IGNORECASE)


def number(text: str) -> int:
    return int(text.replace(",", ""))
