"""Wraps and colours plain lines. It avoids rich, whose import takes longer than `explain` does."""

import os
import shutil
import textwrap
from typing import Literal, NamedTuple, TextIO

Style = Literal["bold", "good", "warning", "bad", "code"]
_CODES: dict[Style, str] = {"bold": "1", "good": "32", "warning": "33", "bad": "31", "code": "36"}


class Layout(NamedTuple):
    width: int = 80
    colour: bool = False

    @classmethod
    def of(cls, stream: TextIO) -> "Layout":
        if not stream.isatty():
            return cls()
        plain = bool(os.environ.get("NO_COLOR")) or os.environ.get("TERM") == "dumb"
        return cls(max(40, min(shutil.get_terminal_size().columns, 100)), not plain)

    def styled(self, text: str, style: Style | None) -> str:
        return f"\x1b[{_CODES[style]}m{text}\x1b[0m" if self.colour and style and text else text

    def wrap(self, text: str, lead: str = "", style: Style | None = None) -> list[str]:
        """The text after `lead`, with later lines indented as far. Words are never split."""
        lines = textwrap.wrap(
            text, max(self.width - len(lead), 20), break_on_hyphens=False, break_long_words=False
        )
        return [
            (" " * len(lead) if number else lead) + self.styled(line, style)
            for number, line in enumerate(lines)
        ]
