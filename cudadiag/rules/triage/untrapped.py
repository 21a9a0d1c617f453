"""In a fast run, launches that were given a bad pointer and that the GPU did not trap.

With core dumps on, the driver can lose the fault of a short kernel that only writes. The program
then succeeds where it would have failed, so the arguments are all the evidence that there is.
"""

from collections.abc import Iterator
from dataclasses import replace

from cudadiag.facts.frames import calling_library
from cudadiag.facts.pointers import Pointer, integer_arguments, pointers_of
from cudadiag.model.events import Fault
from cudadiag.model.evidence import Evidence
from cudadiag.model.report import Diagnostic
from cudadiag.model.trace import Call, Process
from cudadiag.rules.incident import Incident

UNTRAPPED = "untrapped"
_LAUNCHES_PER_LINE = 8


def _declared_pointers(call: Call, process: Process) -> list[Pointer]:
    pointers = pointers_of(call.launch, process, call.sequence) if call.launch else []
    return [pointer for pointer in pointers if pointer.declared]


def _can_only_write_to_null(call: Call, pointers: list[Pointer]) -> bool:
    """A null beside a good output is an optional argument, and a zero count is a warm-up."""
    outputs = [pointer for pointer in pointers if not pointer.read_only]
    counts = integer_arguments(call.launch).values() if call.launch else ()
    return bool(outputs) and all(p.place.kind == "null" for p in outputs) and all(counts)


def _is_suspicious(call: Call, process: Process) -> bool:
    pointers = _declared_pointers(call, process)
    is_invalid = any(pointer.place.kind in ("symbol", "host", "freed") for pointer in pointers)
    return is_invalid or _can_only_write_to_null(call, pointers)


def untrapped_launches(evidence: Evidence) -> Iterator[Incident]:
    """One incident for each line of the user's that makes such a launch."""
    trapped = {event.pid for event in evidence.events if isinstance(event, Fault)}
    for process in (process for process in evidence.processes if process.pid not in trapped):
        lines: dict[object, list[Call]] = {}
        for call in process.calls:
            if call.launch and not call.result and not calling_library(call.stack):
                lines.setdefault(call.stack, []).append(call)
        for calls in lines.values():
            tried = calls[:_LAUNCHES_PER_LINE] + calls[-_LAUNCHES_PER_LINE:]
            if bad := next((call for call in tried if _is_suspicious(call, process)), None):
                fault = Fault(
                    kind="access",
                    problem=UNTRAPPED,
                    text="a bad pointer argument",
                    stack=bad.stack,
                    launch=bad.launch,
                    pid=process.pid,
                )
                yield Incident((fault,), evidence, process, bad, bad.sequence)


def weigh_untrapped(found: Diagnostic) -> Diagnostic:
    """Some systems let a kernel use host memory, and a kernel may ignore a stale argument."""
    note = "the GPU trapped nothing, so this is judged from the launch's arguments alone"
    found = replace(found, notes=(*found.notes, note), error=None)
    if found.cause in ("null-pointer", "symbol-as-pointer"):
        return found
    return replace(found, severity="warning", confidence="possible")
