"""Reads the evidence out of a log that the user brought."""

import io
import sys
from collections.abc import Iterator
from pathlib import Path

from cudadiag.collect.sources import read_sources
from cudadiag.model.errors import InputError
from cudadiag.model.events import Event
from cudadiag.model.evidence import Evidence, Gap
from cudadiag.parse.assertions import read_assertions
from cudadiag.parse.sanitizer_text import Summary, read_text
from cudadiag.parse.sanitizer_xml import DamagedXmlError, read_xml
from cudadiag.parse.tally import tally


def read_logs(name: str, root: Path) -> Iterator[Evidence]:
    """`name` is a path, or `-` for stdin. Source lines are read only from below `root`."""
    try:
        data = sys.stdin.buffer.read() if name == "-" else Path(name).read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror}; check the path") from error
    events: list[Event] = []
    gaps = []
    summary = Summary()
    if b"<ComputeSanitizerOutput" in data[:200]:
        try:
            events.extend(read_xml(io.BytesIO(data), name))
        except DamagedXmlError as error:
            gaps.append(Gap(f"{name} is damaged ({error}); the rest was not read.", blocking=True))
    else:
        lines = data.decode(errors="replace").splitlines()
        events = [*read_text(lines, summary, name), *read_assertions(lines, name)]
        if summary.total is None:
            gaps.append(Gap(f"{name} holds no sanitizer summary.", blocking=True))
    frames = {frame for event in events for frame in event.frames()}
    yield Evidence(
        events=tuple(tally(events)),
        gaps=tuple(gaps),
        sources=read_sources({(frame.file, frame.line) for frame in frames}, root, confined=True),
        program_failed=summary.program_failed,
        unreported=summary.unprinted,
    )
