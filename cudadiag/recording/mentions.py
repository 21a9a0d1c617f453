"""What a run's findings refer to, so that the recording keeps that and little else."""

import html
import re
from dataclasses import dataclass, field

from cudadiag.cuda.names import short_name
from cudadiag.model.frames import Stack

_XML_LINE = re.compile(r"<path>([^<]+)</path>\s*<line>(\d{1,9})</line>")
_TEXT_LINE = re.compile(r" in ([^\s:][^:\n]*):(\d{1,9})\b")
_PRINTED_LINE = re.compile(r"([^\s:\]]+):(\d{1,9}): |File \"([^\"\n]+)\", line (\d{1,9})")
_ADDRESS = re.compile(r"(?:Access to|Access at|Address|bytes at|access to) 0x([0-9a-f]+)")
_DEVICE_FUNCTION = re.compile(r"(?:  at |Device Frame: ?|access at )(.+?)\+0x")


@dataclass(frozen=True, slots=True)
class Mentions:
    lines: set[tuple[str, int]] = field(default_factory=set)
    addresses: set[int] = field(default_factory=set)
    kernels: set[str] = field(default_factory=set)

    def add(self, device_stack: Stack) -> None:
        self.lines.update((frame.file, frame.line) for frame in device_stack)
        self.kernels.update(short_name(frame.function) for frame in device_stack)


def find_mentions(text: str, xml: str, output: str) -> Mentions:
    """From the sanitizer's text and XML, and the program's own output."""
    lines = {(html.unescape(path), line) for path, line in set(_XML_LINE.findall(xml))}
    lines |= set(_TEXT_LINE.findall(text))
    printed = (
        line[-2048:] for line in output.splitlines() if "Assertion" in line or 'File "' in line
    )
    lines |= {(m[1] or m[3], m[2] or m[4]) for line in printed if (m := _PRINTED_LINE.search(line))}
    return Mentions(
        {(path, int(line)) for path, line in lines},
        {int(address, 16) for address in _ADDRESS.findall(text)},
        {short_name(function) for function in set(_DEVICE_FUNCTION.findall(text))},
    )
