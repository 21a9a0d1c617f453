"""Finds phrases in lines, whatever their letter case and wherever a line was broken."""

import re
import string
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import accumulate

from cudadiag.read.logs.lines import Line, Writer, writer_of
from cudadiag.read.patterns import MAX_LINE

_LOWER = bytes.maketrans(string.ascii_uppercase.encode(), string.ascii_lowercase.encode())
_SKIPPED = b" \t>\\"
_CONTEXT_LETTERS = 400
_MATCHES_IN_A_LINE = 8
_LINES_BEFORE, _LINES_AFTER, _PASSAGE_LETTERS = 30, 20, 3000
# Many phrases hold one of these, so one search rules them all out.
_COMMON_PARTS = (
    b"cudaerror", b"cuda_error", b"_status_", b"cufft", b"nccl", b"captur", b"launch", b"invalid",
    b"profiler", b"textur", b"mps", b"ptx", b"mapp", b"support", b"driver", b"peer", b"already",
    b"resource", b"failed", b"memory", b"device", b"error", b"not",
)  # fmt: skip


def _squeezed(text: str) -> bytes:
    return text.encode("ascii", "ignore").translate(_LOWER, _SKIPPED)


@cache
def _pattern(key: bytes) -> re.Pattern[str]:
    return re.compile(r"[\s>\\]{0,40}".join(map(re.escape, key.decode())), re.IGNORECASE)


class Phrases:
    """A set of phrases, ready to be searched for."""

    def __init__(self, phrases: Iterable[str]) -> None:
        self.by_part: dict[bytes, dict[bytes, str]] = {}
        for phrase in phrases:
            key = _squeezed(phrase)
            part = next((part for part in _COMMON_PARTS if part in key), b"")
            self.by_part.setdefault(part, {})[key] = phrase


@dataclass(frozen=True)
class Mention:
    """`said` is the phrase as it stands; `before` and `after` are the rest of its line."""

    phrase: str
    index: int
    column: int
    before: str
    said: str
    after: str

    @property
    def line(self) -> str:
        return self.before + self.said + self.after


def _short(lines: list[Line]) -> Iterator[Line]:
    for number, text in lines:
        start = 0
        while len(text) - start > MAX_LINE:
            space = text.rfind(" ", start + MAX_LINE // 2, start + MAX_LINE)
            end = space if space > 0 else start + MAX_LINE
            yield number, text[start:end]
            start = end
        yield number, text[start:]


class Page:
    """Some consecutive lines of a log. Long lines are split, and keep their number."""

    def __init__(self, lines: list[Line]) -> None:
        self.lines = list(_short(lines))
        self.texts = [text for _, text in self.lines]
        self._rows = _squeezed("\n".join(self.texts))
        self._letters = self._rows.replace(b"\n", b"")

    @cached_property
    def _ends(self) -> list[int]:
        return list(accumulate(map(len, self._rows.split(b"\n"))))

    def writer(self, index: int) -> Writer:
        return writer_of(self.texts[index])

    def statement(self, mention: Mention) -> str:
        """The mention's line with single spaces, and the next where it seems to go on there."""
        index = mention.index
        is_whole = mention.line.rstrip().endswith((".", "!")) or not self._is_wrapped(index)
        following = "" if is_whole else "".join(self.texts[index + 1 : index + 2])
        return " ".join(f"{mention.line} {following[:_CONTEXT_LETTERS]}".split())

    def _is_wrapped(self, index: int) -> bool:
        following = "".join(self.texts[index + 1 : index + 2]).split(None, 1)
        return bool(following) and len(self.texts[index]) + len(following[0]) >= self._width

    @cached_property
    def _width(self) -> int:
        return max(map(len, self.texts))

    def passage(self, index: int) -> str:
        """The lines around one."""
        before = "\n".join(self.texts[max(index - _LINES_BEFORE, 0) : index])
        rest = "\n".join(self.texts[index : index + _LINES_AFTER])
        return f"{before[-_PASSAGE_LETTERS:]}\n{rest[:_PASSAGE_LETTERS]}"

    def _mentions(self, key: bytes, phrase: str) -> Iterator[Mention]:
        at = self._letters.find(key)
        while at >= 0:
            index = bisect_right(self._ends, at)
            last_at = self._letters.rfind(key, at, self._ends[index] + len(key) - 1)
            last = min(bisect_right(self._ends, last_at + len(key) - 1), index + 8)
            text = " ".join(self.texts[index : last + 1])
            for _, match in zip(
                range(_MATCHES_IN_A_LINE), _pattern(key).finditer(text), strict=False
            ):
                start, end = match.span()
                if start < len(self.texts[index]):
                    before = text[max(start - _CONTEXT_LETTERS, 0) : start]
                    after = text[end : end + _CONTEXT_LETTERS]
                    yield Mention(phrase, index, start, before, match[0], after)
            at = self._letters.find(key, self._ends[index])

    def find(self, phrases: Phrases, fits: Callable[[Mention], bool] = bool) -> list[Mention]:
        """In order. Of two phrases that overlap, the one that starts first or is longer is kept."""
        found = [
            mention
            for part, keys in phrases.by_part.items()
            if part in self._letters
            for key, phrase in keys.items()
            for mention in self._mentions(key, phrase)
            if fits(mention)
        ]
        kept: list[Mention] = []
        for mention in sorted(found, key=lambda m: (m.index, m.column, -len(m.said))):
            last = kept[-1] if kept else None
            if (
                not last
                or last.index < mention.index
                or last.column + len(last.said) <= mention.column
            ):
                kept.append(mention)
        return kept
