"""Joins the sanitizer's text and XML in a recording into one list of events."""

import io
from collections.abc import Iterator
from dataclasses import replace

from cudadiag.cuda.names import short_name
from cudadiag.model.events import Event, Fault, Notice
from cudadiag.model.runs import Run
from cudadiag.read.sanitizer.text import Summary, read_text
from cudadiag.read.sanitizer.xml import DamagedXmlError, read_whole_xml
from cudadiag.read.tally import tally
from cudadiag.recording.folder import Recording
from cudadiag.recording.tool_files import TEXT_FILE, XML_FILE


def _add_text_details(events: list[Event], from_text: list[Event]) -> Iterator[Event]:
    """Adds to the XML's events what only the text has: nearest allocations and signatures."""
    faults = [event for event in from_text if isinstance(event, Fault)]
    nearest = {fault.address: fault.nearest for fault in faults}
    signatures = {
        short_name(f.function): f.function for fault in faults for f in fault.device_stack
    }
    for event in events:
        if isinstance(event, Fault):
            stack = tuple(
                replace(frame, function=signatures.get(short_name(frame.function), frame.function))
                for frame in event.device_stack
            )
            event = replace(event, nearest=nearest.get(event.address), device_stack=stack)
        yield event
    yield from (
        e for e in from_text if isinstance(e, Notice) and all(e.text != x.text for x in events)
    )


def read_sanitizer_files(recording: Recording, run: Run, summary: Summary) -> list[Event]:
    text = recording.read(f"{run.folder}/{TEXT_FILE}")
    lines = io.TextIOWrapper(io.BytesIO(text), "utf-8", "replace")
    from_text = tally(read_text(iter(lambda: lines.readline(1 << 16), ""), summary))
    try:
        from_xml = tally(read_whole_xml(recording.read(f"{run.folder}/{XML_FILE}")))
    except DamagedXmlError:
        return from_text  # a crash or a time-out leaves no XML, or half of it

    def findings(events: list[Event]) -> int:
        return sum(not isinstance(event, Notice) for event in events)

    if findings(from_xml) < findings(from_text):
        return from_text
    return list(_add_text_details(from_xml, from_text))
