"""The line that a failed device assert prints."""

import re
from collections.abc import Iterable, Iterator

from cudadiag.model.events import Assertion
from cudadiag.model.frames import Frame, LogLine

_ASSERTION = re.compile(
    r"(?P<file>[^\s:\]]+):(?P<line>\d{1,9}): (?:(?P<function>.*?): )?"
    r"block: \[(\d+),(\d+),(\d+)\], thread: \[(\d+),(\d+),(\d+)\] Assertion `(?P<test>.*?)` failed"
)


def read_assertions(lines: Iterable[str], source: str = "") -> Iterator[Assertion]:
    for line_number, line in enumerate(lines, 1):
        if "] Assertion `" in line and (match := _ASSERTION.search(line[-4096:])):
            block_x, block_y, block_z, x, y, z = map(int, match.groups()[3:9])
            yield Assertion(
                text=f"Assertion `{match['test']}` failed",
                origin=LogLine(source, line_number) if source else None,
                place=Frame(match["function"] or "", match["file"], int(match["line"])),
                expression=match["test"],
                thread=(x, y, z),
                block=(block_x, block_y, block_z),
            )
