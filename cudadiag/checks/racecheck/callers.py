"""The kernel and the user's calls behind a race, for which racecheck names only the innermost line.

Its reports of single hazards have whole stacks, but there is one for each byte, and they use up the
print limit before a race is summed up. So the stacks come from the program's line tables.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from cudadiag.checks.racecheck.source_calls import SourceCalls
from cudadiag.cuda.kernels import kernels_with_shared_memory
from cudadiag.cuda.names import demangle, short_name
from cudadiag.model.attachment import Attachment
from cudadiag.model.events import Event, Race
from cudadiag.model.evidence import Evidence
from cudadiag.model.frames import Stack
from cudadiag.read.binary.elf import FUNCTION
from cudadiag.read.binary.inlined_calls import InlinedCalls
from cudadiag.read.binary.instructions import cubins_for
from cudadiag.read.binary.mapping import UNREADABLE, mapped
from cudadiag.read.sanitizer.text import Summary, read_text
from cudadiag.recording.finished_run import FinishedRun
from cudadiag.recording.instructions import launching_files
from cudadiag.recording.log_limits import start_of
from cudadiag.recording.tool_files import TEXT_FILE
from cudadiag.source.excerpts import read_sources
from cudadiag.source.queries import SourceLine

_Places = tuple[tuple[int, int], ...]
"""The line and the offset of each access, on which the text and the XML agree."""

_LONGEST_FUNCTION = 2000


@dataclass(frozen=True, slots=True)
class RaceCallers:
    """Recordings store this type."""

    places: _Places
    kernel: str
    callers: tuple[Stack, ...]

    def __post_init__(self) -> None:
        if len(self.places) != len(self.callers):
            raise ValueError("a race's accesses and their callers do not pair up")


CALLERS = Attachment("racecheck", tuple[RaceCallers, ...])


def _places(race: Race) -> _Places:
    return tuple((frame.line, frame.offset or 0) for _, frame in race.accesses)


def _in_file(path: str, arch: int, kernels: set[str], races: set[_Places]) -> Iterator[RaceCallers]:
    """A race is a kernel's if each of its offsets has the reported line there."""
    with mapped(path) as data:
        for cubin, _ in cubins_for(data, arch):
            own = [s for s in cubin.symbols() if s.kind == FUNCTION and demangle(s.name) in kernels]
            table = InlinedCalls(cubin) if own else None
            for kernel, places in ((kernel, places) for kernel in own for places in races):
                stacks = [table.at(kernel, offset) for _, offset in places] if table else []
                if [stack[0].line for stack in stacks if stack] == [line for line, _ in places]:
                    callers = tuple(stack[1:] for stack in stacks)
                    yield RaceCallers(places, short_name(kernel.name), callers)


def _whole_functions(lines: set[tuple[str, int]]) -> Iterator[tuple[str, int]]:
    """A barrier, or a test that keeps threads from one, may be anywhere in a function."""
    yield from lines
    sources = read_sources(lines, Path(), confined=False)
    for file, line in (each for each in lines if each[0] in sources):
        function = SourceLine(sources.facts(file), line).function
        whole = range(function.lines.first, function.lines.last + 1) if function else range(0)
        yield from ((file, number) for number in whole if len(whole) <= _LONGEST_FUNCTION)


def gather_callers(run: FinishedRun) -> None:
    events = read_text(start_of(run.folder / TEXT_FILE).splitlines(), Summary())
    races = {_places(event) for event in events if isinstance(event, Race)}
    found: dict[_Places, set[RaceCallers]] = {}
    for (path, arch), kernels in launching_files(run, bool).items() if races else ():
        with suppress(*UNREADABLE):
            for each in _in_file(path, arch, kernels, races):
                found.setdefault(each.places, set()).add(each)
    certain = tuple(each for _, (each, *rivals) in sorted(found.items()) if not rivals)
    run.attach(CALLERS, certain)
    run.references.kernels.update(each.kernel for each in certain)
    if len(certain) < len(races):
        run.references.kernels.update(kernels_with_shared_memory(run.processes))
    numbers = {line for places in races for line, _ in places}
    lines = {(file, line) for file, line in run.references.lines if line in numbers}
    lines |= {
        (call.file, call.line) for each in certain for stack in each.callers for call in stack
    }
    run.references.lines.update(_whole_functions(lines))


def with_callers(evidence: Evidence) -> Evidence:
    if not any(isinstance(event, Race) for event in evidence.events):
        return evidence
    known, source = (
        {each.places: each for each in CALLERS.of(evidence) or ()},
        SourceCalls(evidence),
    )

    def completed(event: Event) -> Iterable[Event]:
        if not (isinstance(event, Race) and event.accesses):
            return [event]
        if found := known.get(_places(event)):
            event = replace(event, kernel=found.kernel, callers=found.callers)
        return source.completed(event)

    return replace(evidence, events=tuple(chain.from_iterable(map(completed, evidence.events))))
