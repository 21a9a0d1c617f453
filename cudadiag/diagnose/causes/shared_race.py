from dataclasses import replace

from cudadiag.cuda.frames import calling_library, has_own_kernels, is_library
from cudadiag.cuda.names import short_name
from cudadiag.diagnose.cause import Cause
from cudadiag.diagnose.incident import Incident
from cudadiag.diagnose.memory.bad_access import access_label, verb
from cudadiag.model.events import Race
from cudadiag.model.report import Diagnostic
from cudadiag.model.trace import Call

CAUSE = Cause("shared-race")


_ABSENT_BLOCK = {
    "block not started": ("may not have started", "before the first such access"),
    "block exited": ("may have exited", "after the last such access, before any block returns"),
    "block absent": ("is not running", "before the first such access, and after the last"),
}


def _across_a_cluster(incident: Incident) -> Diagnostic | None:
    fault = incident.fault
    if fault is None or fault.problem not in _ABSENT_BLOCK:
        return None
    state, when = _ABSENT_BLOCK[fault.problem]
    return incident.diagnostic(
        CAUSE,
        # The GPU raises this one late, so a dump's line may be one after the access.
        "likely" if fault.problem == "block absent" else "confirmed",
        f"{incident.kernel_name} {verb(fault)} the shared memory of a cluster's block that {state}",
        labels=[access_label(incident, "it here"), incident.launch_label()],
        help=[f"have every block call `cluster.sync()` {when}"],
    )


def _library_launch(incident: Incident, kernel: str) -> Call | None:
    calls = (call for process in incident.evidence.processes for call in process.calls)
    launches = (c for c in calls if c.launch and short_name(c.launch.kernel.signature) == kernel)
    return next((call for call in launches if has_own_kernels(calling_library(call.stack))), None)


def _in_a_library(incident: Incident, kernel: str, launch: Call, races: list[Race]) -> Diagnostic:
    library, line = calling_library(launch.stack), incident.line_of(launch)
    found = incident.diagnostic(
        CAUSE,
        "possible",
        f"racecheck reports a hazard in `{kernel}`, a kernel of {library}",
        at=line,
        labels=[incident.label("call", line, "this call runs it")],
        notes=["libraries order their threads in ways that racecheck does not always follow"],
        help=["nothing in your code needs to change; if results vary, report it to its makers"],
    )
    is_mild = all(race.warning for race in races)
    return replace(found, severity="note" if is_mild else "warning", kernel=kernel, library=library)


def diagnose(incident: Incident) -> Diagnostic | None:
    races = [event for event in incident.events if isinstance(event, Race) and event.accesses]
    if not races:
        return _across_a_cluster(incident)
    (first_kind, first), *others = races[0].accesses
    second_kind, second = others[0] if others else (first_kind, first)
    here, there = incident.locate(first), incident.locate(second)
    name = short_name(first.function)
    if launch := _library_launch(incident, name):
        return _in_a_library(incident, name, launch, races)
    within_warp = all(race.warning for race in races)
    barrier = "`__syncwarp()`" if within_warp else "`__syncthreads()`"
    more = {incident.locate(frame): kind for race in races for kind, frame in race.accesses}
    if first_kind == second_kind == "write" or (first.line and first.line == second.line):
        fix = (
            f"let each thread write its own element, with {barrier} between the steps, or use an"
            " atomic"
        )
    else:
        fix = f"put {barrier} between the write and the read; in a loop, also before the next write"
    found = incident.diagnostic(
        CAUSE,
        "likely" if within_warp else "confirmed",
        f"threads of `{name}` race on shared memory: nothing orders a {first_kind} and a"
        f" {second_kind}",
        at=there if is_library(first) else here,
        labels=[
            incident.label("access", here, f"one thread {first_kind}s here"),
            incident.label("conflict", there, f"another {second_kind}s the same bytes here"),
            *[
                incident.label("conflict", line, f"this {kind} races too")
                for line, kind in more.items()
                if line not in (here, there)
            ][:4],
        ],
        notes=[
            "the threads share a warp, but a warp's threads need not run in step"
            if within_warp
            else ""
        ],
        help=[fix],
    )
    return replace(found, kernel=name or None)
