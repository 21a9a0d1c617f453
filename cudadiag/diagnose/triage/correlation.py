"""Finds the traced call, and so the process, that an event belongs to."""

from dataclasses import replace

from cudadiag.cuda import errors
from cudadiag.cuda.frames import same_site
from cudadiag.cuda.names import short_name
from cudadiag.diagnose.incident import END_OF_TIME, Incident
from cudadiag.diagnose.memory.addresses import locate
from cudadiag.diagnose.memory.pointers import (
    has_invalid_pointer,
    has_only_null_outputs,
    pointers_of,
)
from cudadiag.diagnose.memory.suspects import find_suspect
from cudadiag.model.events import ApiError, Fault
from cudadiag.model.trace import Call, Launch, Process

_LAUNCHES_TRIED = 48
_NOT_FOUND = 500
_NOT_FOUND_IN_THE_RUNTIME = ("cudaErrorInvalidSymbol", "cudaErrorInvalidDeviceFunction")


def death_of(process: Process) -> int:
    """When a call first found the process's context dead."""
    dead = (call for call in process.calls if errors.is_sticky_result(call.result))
    return next((call.sequence for call in dead), END_OF_TIME)


def _join(incident: Incident, found: list[tuple[Process, Call, int]]) -> Incident:
    if not found:
        processes = incident.evidence.processes
        return replace(incident, process=processes[0]) if len(processes) == 1 else incident
    process, call, moment = found[0]
    peers = {other.pid: other for other, _, _ in found if other is not process}
    return replace(incident, process=process, call=call, moment=moment, peers=tuple(peers.values()))


def _same_failure(event: ApiError, call: Call) -> bool:
    is_renamed = call.result == _NOT_FOUND and event.error in _NOT_FOUND_IN_THE_RUNTIME
    is_same = bool(call.result) and (errors.name_of(call.result) == event.error or is_renamed)
    return is_same and same_site(event.stack, call.stack)


def join_error(incident: Incident) -> Incident:
    first, processes = incident.first, incident.evidence.processes
    if not isinstance(first, ApiError) or (incident.is_last_error_check and not first.call):
        return _join(incident, [])
    if first.call:
        by_pid = {process.pid: process for process in processes}
        pairs = [
            (by_pid[e.pid], e.call)
            for e in incident.events
            if isinstance(e, ApiError) and e.call and e.pid in by_pid
        ]
    else:
        pairs = [(p, call) for p in processes for call in p.calls if _same_failure(first, call)]
    pairs.sort(key=lambda pair: pair[1].time)
    return _join(incident, [(process, call, call.sequence) for process, call in pairs])


def _of_kernel(name: str, dumped: Launch | None, calls: list[Call]) -> list[Call]:
    """A kernel's launches; if a core dump shows its arguments, those that had them."""
    launches = [
        (call, call.launch)
        for call in calls
        if call.launch and name in ("", short_name(call.launch.kernel.signature))
    ]
    wanted = b"".join(dumped.arguments) if dumped else b""
    same = [call for call, launch in launches if wanted and b"".join(launch.arguments) == wanted]
    return same or [call for call, _ in launches]


def _is_wait(call: Call) -> bool:
    is_download = call.copy is not None and call.copy.destination.kind == "host"
    return call.kind == "wait" or (is_download and "Async" not in call.api)


def _dumped_launches(fault: Fault, named: list[Call], process: Process) -> list[Call]:
    """Of a kernel's launches, those that a core dump may be about.

    A dump that came after the kernel's end has no arguments. A wait for that kernel may have
    succeeded, but none for a later one.
    """
    if fault.launch and fault.launch.arguments:
        return named[-1:]
    calls = [call for call in process.calls if not call.result]
    wait = max((call.sequence for call in calls if _is_wait(call)), default=0)
    awaited = max((c.sequence for c in calls if c.launch and c.sequence < wait), default=0)
    recent = [call for call in named if call.sequence >= awaited] or named
    for is_bad in (has_invalid_pointer, has_only_null_outputs) if fault.space == "global" else ():
        for call in recent[-_LAUNCHES_TRIED:]:
            if call.launch and is_bad(call.launch, process, call.sequence):
                return [call]
    return recent


def _launches(fault: Fault, process: Process) -> list[tuple[Call, int]]:
    """The launches that may be the fault's, each with the moment at which it ran."""
    death = death_of(process)
    calls = [call for call in process.calls if not call.result and call.sequence < death]
    if fault.access == "copy":
        return [(c, c.sequence) for c in calls if c.copy and same_site(fault.stack, c.stack)]
    name = "" if "__assertfail" in fault.kernel else short_name(fault.kernel)
    named = _of_kernel(name, fault.launch, calls)
    launches = (call for call in named or calls if call.launch and fault.stack)
    here = [call for call in launches if same_site(fault.stack, call.stack)]
    if here or not name:
        named = here
    if not fault.stack:
        named = _dumped_launches(fault, named, process)
    if len(named) > _LAUNCHES_TRIED:
        named = named[:4] + named[4 - _LAUNCHES_TRIED :]
    # A launch that was captured at another line ran when its graph did.
    graphs = (call for call in calls if call.kind == "graph-launch" and not here)
    replays = [c.sequence for c in graphs if not fault.stack or same_site(fault.stack, c.stack)]
    return [(call, max([call.sequence, *replays[-1:]])) for call in named]


def _misfit(faults: list[Fault], process: Process, call: Call, moment: int) -> tuple[int, ...]:
    """How badly a launch explains the faults; the least is the guilty one."""
    fault = faults[0]
    survived = death_of(process) == END_OF_TIME and process.exited
    if fault.address is None or fault.space in ("shared", "local"):
        return (False, survived, 0, -call.time)
    is_live = locate(fault.address, process, moment).kind == "live"
    should_be_live = fault.kind == "uninitialized" or fault.problem in ("misaligned", "freed")
    pointers = pointers_of(call.launch, process, moment) if call.launch else []
    suspect = find_suspect(faults[:32], pointers, call.launch)
    distance = (0 if suspect.on_line else suspect.distance + 1) if suspect else END_OF_TIME
    return (is_live != should_be_live, survived and fault.kind == "access", distance, call.time)


def _owner(fault: Fault, processes: list[Process]) -> int:
    """Processes have their own addresses, so the closest allocation tells whose a fault is."""

    def distance(process: Process) -> int:
        at = fault.address or 0
        return min(
            (max(b.address - at, at - b.end, 0) for b in process.allocations), default=END_OF_TIME
        )

    return min(processes, key=distance).pid


def join_fault(incident: Incident) -> Incident:
    faults = incident.faults
    processes = [p for p in incident.evidence.processes if faults[0].pid in (None, p.pid)]
    found = [(p, call, moment) for p in processes for call, moment in _launches(faults[0], p)]
    found.sort(key=lambda entry: _misfit(faults, *entry))
    launchers = list({process.pid: process for process, _, _ in found}.values())
    if len(launchers) < 2:
        rivals = () if faults[0].stack else tuple(call for _, call, _ in found[1:])
        return replace(_join(incident, found), rivals=rivals)
    # Every rank runs the same launch; only some of them faulted.
    has_addresses = faults[0].space not in ("shared", "local") and (faults[0].address or 0) >> 32
    owners = [_owner(fault, launchers) for fault in faults] if has_addresses else []
    guilty = set(owners) or {p.pid for p in launchers if death_of(p) != END_OF_TIME}
    found = [entry for entry in found if entry[0].pid in guilty] or found[:1]
    joined = _join(incident, found)
    if not owners or joined.process is None:
        return joined
    pid = joined.process.pid
    own = [fault for fault, owner in zip(faults, owners, strict=True) if owner == pid] or faults
    of_peers = incident.count - sum(fault.count for fault in own)
    own[-1] = replace(own[-1], count=own[-1].count + of_peers)
    return replace(joined, events=tuple(own))
