from dataclasses import replace

from cudadiag.cuda.frames import is_library
from cudadiag.cuda.names import short_name
from cudadiag.diagnose.cause import Cause
from cudadiag.diagnose.incident import Incident
from cudadiag.model.events import Race
from cudadiag.model.report import Diagnostic

CAUSE = Cause("shared-race")


def diagnose(incident: Incident) -> Diagnostic | None:
    races = [event for event in incident.events if isinstance(event, Race) and event.accesses]
    if not races:
        return None
    (first_kind, first), *others = races[0].accesses
    second_kind, second = others[0] if others else (first_kind, first)
    here, there = incident.locate(first), incident.locate(second)
    name = short_name(first.function)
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
