"""compute-sanitizer's text output."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from cudadiag.model.events import Event, Race
from cudadiag.model.frames import Frame, LogLine, Stack
from cudadiag.model.gpu import Dim3
from cudadiag.parse.sanitizer_headlines import event_for, number

_PREFIX = "========="
_HOST_FRAME = re.compile(
    r"Host Frame: ?(?P<function>.*?)(?: in (?P<file>.+?):(?P<line>\d+))?"
    r"(?: ?\[0x(?P<offset>[0-9a-f]+)\])?(?: in (?P<module>[^:]+))?$"
)
_DEVICE_FRAME = re.compile(
    r"(?P<function>.*?)(?:\+0x(?P<offset>[0-9a-f]+))?(?: in (?P<file>.+?):(?P<line>\d+))?$"
)
_THREAD = re.compile(r"by thread \((\d+),(\d+),(\d+)\) in block \((\d+),(\d+),(\d+)\)")
_ADDRESS = re.compile(r"(?:Access (?:to|at)|Address) 0x([0-9a-f]+)(?: is (.*))?")
_NEAREST = re.compile(r"nearest allocation at 0x([0-9a-f]+) of size ([\d,]+)")
_RACE_ACCESS = re.compile(r"(Read|Write) access at (.*?)(?: \[([\d,]+) hazards?\])?$")
_SUMMARY = re.compile(
    r"(?:ERROR|RACECHECK) SUMMARY: ([\d,]+) (?:error|hazard)s?( were not printed)?"
)


@dataclass
class Summary:
    """What the sanitizer said about the run as a whole. `total` is None if it never summed up."""

    total: int | None = None
    unprinted: int = 0
    no_cuda_call: bool = False
    program_crashed: bool = False
    program_failed: bool = False


@dataclass
class _Record:
    headline: str
    origin: LogLine | None
    body: list[str] = field(default_factory=list)


def _frame(match: re.Match[str]) -> Frame:
    parts = match.groupdict("")
    offset = int(parts["offset"], 16) if parts["offset"] else None
    line = int(parts["line"] or 0)
    return Frame(parts["function"].strip(), parts["file"], line, parts.get("module", ""), offset)


@lru_cache(maxsize=1 << 12)
def _host_frame(text: str) -> Frame:
    match = _HOST_FRAME.match(text)
    return _frame(match) if match else Frame()


@lru_cache(maxsize=1 << 12)
def _device_frame(text: str) -> Frame:
    match = _DEVICE_FRAME.match(text.strip())
    return _frame(match) if match else Frame()


def _host_stack(body: list[str]) -> Stack:
    frames: list[Frame] = []
    for line in body:
        if line.startswith("Host Frame:"):
            frames.append(_host_frame(line))
        elif line.startswith("in ") and frames:
            last = frames[-1]
            frames[-1] = Frame(last.function, last.file, last.line, line[3:], last.offset)
        elif line.startswith("Saved host") and frames:
            break
    return tuple(frames)


def _fault_details(body: list[str]) -> dict[str, object]:
    details: dict[str, object] = {}
    frames: list[Frame] = []
    for line in body:
        if line.startswith(("at ", "Device Frame:")):
            frames.append(_device_frame(line.removeprefix("at ").removeprefix("Device Frame:")))
        elif line.startswith("Saved host"):
            break
        elif match := _THREAD.match(line):
            x, y, z, block_x, block_y, block_z = map(int, match.groups())
            thread: Dim3 = (x, y, z)
            details |= {"thread": thread, "block": (block_x, block_y, block_z)}
        elif match := _ADDRESS.match(line):
            details["address"] = int(match[1], 16)
            if match[2]:
                details["problem"] = match[2]
        elif match := _NEAREST.search(line):
            details["nearest"] = int(match[1], 16), number(match[2])
    return details | {"device_stack": tuple(frames)}


def _event(record: _Record) -> Event:
    if "Race reported" in record.headline:
        found = [m for line in [record.headline, *record.body] if (m := _RACE_ACCESS.search(line))]
        return Race(
            text="Race reported",
            origin=record.origin,
            accesses=tuple((match[1].lower(), _device_frame(match[2])) for match in found),
            warning=record.headline.lower().startswith("warning"),
            count=sum(number(match[3]) for match in found if match[3]) or 1,
        )
    details = _fault_details(record.body)
    return event_for(record.headline, _host_stack(record.body), record.origin, details)


def _sums_up(line: str, summary: Summary) -> bool:
    if match := _SUMMARY.match(line):
        if match[2]:
            summary.unprinted += number(match[1])
        else:
            summary.total = (summary.total or 0) + number(match[1])
    elif "before first instrumented API call" in line:
        summary.no_cuda_call = True
    elif "process didn't terminate successfully" in line:
        summary.program_crashed = summary.program_failed = True
    elif line.startswith("Target application returned an error"):
        summary.program_failed = True
    else:
        return line.startswith(("COMPUTE-SANITIZER", "CUDA-MEMCHECK", "LEAK SUMMARY"))
    return True


def read_text(lines: Iterable[str], summary: Summary, source: str = "") -> Iterator[Event]:
    """The findings in order; `summary` is filled in on the way. `source` names a log."""
    record: _Record | None = None
    for line_number, line in enumerate(lines, 1):
        if not line.startswith(_PREFIX):
            continue
        text = line[len(_PREFIX) :].rstrip()
        if text.startswith("  ") or not text:
            if record and text:
                record.body.append(text.lstrip())
            continue
        if record:
            yield _event(record)
        origin = LogLine(source, line_number) if source else None
        record = None if _sums_up(text.strip(), summary) else _Record(text.strip(), origin)
    if record:
        yield _event(record)
