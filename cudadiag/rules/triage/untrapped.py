"""In a fast run, launches that were given a bad pointer and that left no core dump.

With core dumps on, the driver can lose the fault of a short kernel that only writes. The program
then succeeds where it would have failed, so the arguments are all the evidence that there is.
"""

from collections.abc import Iterator
from dataclasses import replace

from cudadiag.facts.copies import sides_of
from cudadiag.facts.frames import calling_library
from cudadiag.facts.pointers import Pointer, integer_arguments, pointers_of
from cudadiag.model.events import Fault
from cudadiag.model.evidence import Evidence
from cudadiag.model.report import Diagnostic
from cudadiag.model.trace import Call, Launch, Process
from cudadiag.rules.incident import Incident

UNTRAPPED = "untrapped"
_LAUNCHES_PER_LINE = 8
_ILLEGAL_ADDRESS = 700


def _reads_back_other_memory(call: Call, process: Process) -> bool:
    """A kernel needs no pointer argument to write to a symbol or a surface."""
    later = (copy for copy in process.calls if copy.sequence > call.sequence)
    sources = (side.buffer for copy in later for side in sides_of(copy, process)[1:])
    return any(buffer and buffer.kind in ("symbol", "array") for buffer in sources)


def _has_only_null_outputs(launch: Launch, pointers: list[Pointer]) -> bool:
    """A null beside a good output is an optional argument, and a zero count is a warm-up."""
    outputs = [p for p in pointers if not p.read_only and (p.declared or p.place.kind == "live")]
    are_null = bool(outputs) and all(pointer.place.kind == "null" for pointer in outputs)
    return are_null and all(integer_arguments(launch).values())


def _is_suspicious(call: Call, process: Process) -> bool:
    if call.launch is None:
        return False
    pointers = pointers_of(call.launch, process, call.sequence)
    if any(p.declared and p.place.kind in ("symbol", "host", "freed") for p in pointers):
        return True
    return _has_only_null_outputs(call.launch, pointers) and not _reads_back_other_memory(
        call, process
    )


def _suspicious_launches(process: Process) -> Iterator[Call]:
    """One for each line of the user's."""
    lines: dict[object, list[Call]] = {}
    for call in process.calls:
        if call.launch and not call.result and not calling_library(call.stack):
            lines.setdefault(call.stack, []).append(call)
    for calls in lines.values():
        tried = calls[:_LAUNCHES_PER_LINE] + calls[-_LAUNCHES_PER_LINE:]
        if bad := next((call for call in tried if _is_suspicious(call, process)), None):
            yield bad


def untrapped_launches(evidence: Evidence) -> Iterator[Incident]:
    trapped = {event.pid for event in evidence.events if isinstance(event, Fault)}
    for process in (process for process in evidence.processes if process.pid not in trapped):
        launches = sorted(_suspicious_launches(process), key=lambda call: call.sequence)
        # Where the driver writes no dumps, the fault still shows as a later call's error.
        did_fault = any(call.result == _ILLEGAL_ADDRESS for call in process.calls)
        for call in launches:
            fault = Fault(
                kind="access",
                problem="out of bounds" if did_fault and call is launches[-1] else UNTRAPPED,
                text="a bad pointer argument",
                stack=call.stack,
                launch=call.launch,
                pid=process.pid,
            )
            yield Incident((fault,), evidence, process, call, call.sequence)


def weigh_untrapped(found: Diagnostic) -> Diagnostic:
    """Some systems let a kernel use host memory, and a kernel may ignore a stale argument."""
    note = "the GPU trapped nothing, so this is judged from the launch's arguments alone"
    found = replace(found, notes=(*found.notes, note), error=None)
    if found.cause in ("null-pointer", "symbol-as-pointer"):
        return found
    return replace(found, severity="warning", confidence="possible")
