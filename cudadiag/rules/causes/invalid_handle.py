from cudadiag.model.report import Diagnostic
from cudadiag.rules.incident import Incident

CAUSE = "invalid-handle"

_ERRORS = (
    "cudaErrorInvalidResourceHandle",
    "cudaErrorContextIsDestroyed",
    "cudaErrorDeviceUninitialized",
)


def diagnose(incident: Incident) -> Diagnostic | None:
    if incident.error not in _ERRORS:
        return None
    call, process = incident.call, incident.process
    handles = {*call.values, call.launch.stream if call.launch else 0} - {0} if call else set()
    ends = [
        other
        for other in (process.calls if process else ())
        if other.sequence < incident.moment
        and not other.result
        and ("Reset" in other.api or (other.kind == "destroy" and other.values[0] in handles))
    ]
    if ends:
        what = (
            "stream"
            if "Stream" in ends[-1].api
            else "event"
            if "Event" in ends[-1].api
            else "handle"
        )
        return incident.diagnostic(
            CAUSE,
            "likely" if what == "handle" else "confirmed",
            f"{incident.call_name} is given {'an' if what == 'event' else 'a'} {what} that was"
            " already destroyed",
            labels=[
                incident.label("call", incident.site, "used here"),
                incident.label("free", incident.line_of(ends[-1]), "destroyed here"),
            ],
            help=[f"destroy the {what} after its last use, or create it again"],
        )
    if incident.error == "cudaErrorDeviceUninitialized":
        message, fix = (
            f"{incident.call_name} is called with no current context",
            "make a context current in this thread first: `cuCtxSetCurrent` or `cudaSetDevice`",
        )
    elif "ElapsedTime" in incident.api:
        message, fix = (
            f"{incident.call_name} is given an event that holds no time",
            "record both events first, and create them without `cudaEventDisableTiming`",
        )
    else:
        message, fix = (
            f"{incident.call_name} is given a stream, event or other handle that is not valid",
            "check that it was created, is not destroyed, and belongs to the current device",
        )
    return incident.call_diagnostic(
        CAUSE, "likely", message, notes=incident.driver_notes, help=[fix]
    )
