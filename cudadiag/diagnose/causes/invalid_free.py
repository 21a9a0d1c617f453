from cudadiag.diagnose.cause import Cause
from cudadiag.diagnose.incident import Incident
from cudadiag.diagnose.memory.addresses import Place, locate
from cudadiag.model.report import Diagnostic

CAUSE = Cause("invalid-free", may_follow_null=True)

_ERRORS = ("cudaErrorInvalidValue", "cudaErrorInvalidDevicePointer", "cudaErrorInvalidHostPointer")
_FREES = ("cudaFree", "cuMemFree")


def _explain(place: Place, api: str) -> tuple[str, str] | None:
    """What the pointer is, and what to do about it."""
    buffer = place.allocation
    if buffer and place.kind == "freed":
        return (
            "a buffer that was already freed",
            (
                "free it once, and then set the pointer to null; if a destructor frees it, forbid"
                " copies of its owner"
            ),
        )
    if buffer and place.address != buffer.address:
        return f"a pointer {place}", "keep the pointer that the allocation returned, and free that"
    if buffer and buffer.kind == "pinned" and "Host" not in api:
        return "pinned host memory", "free it with `cudaFreeHost`"
    if buffer and buffer.kind in ("device", "managed") and "Host" in api:
        return "device memory", "free it with `cudaFree`"
    if place.kind == "symbol" or (buffer and buffer.kind == "symbol"):
        return str(place), "do not free a symbol"
    if place.kind == "host":
        return (
            str(place),
            (
                "pass the pointer that CUDA returned, not its address; free `malloc` and `new`"
                " memory with `free` and `delete`"
            ),
        )
    return None


def _seen_by_the_sanitizer(incident: Incident) -> Diagnostic:
    said = incident.first.text
    if "before-alloc" in said.lower():
        message = "a buffer may be freed before its stream has allocated it"
        fix = "free it in the stream that allocated it, or make the other stream wait on an event"
    else:
        message = f"{incident.kernel_name} frees a pointer wrongly"
        fix = "in a kernel, free each pointer from `malloc` once, from one thread"
    return incident.diagnostic(
        CAUSE,
        "confirmed",
        message,
        labels=[incident.label("free", incident.access or incident.site, "freed here")],
        notes=[f"the sanitizer said: {said}"],
        help=[fix],
    )


def diagnose(incident: Incident) -> Diagnostic | None:
    if incident.fault and incident.fault.kind == "free":
        return _seen_by_the_sanitizer(incident)
    if incident.error not in _ERRORS or not incident.api.startswith(_FREES):
        return None
    call = incident.call
    place = (
        locate(call.values[0], incident.process, incident.moment) if call and call.values else None
    )
    known = _explain(place, incident.api) if place else None
    if place is None or known is None:
        return incident.call_diagnostic(
            CAUSE,
            "likely",
            f"{incident.call_name} is given a pointer that is not a live allocation",
            help=[
                "look for a second free, a pointer that was moved, or one that was never set",
                incident.rerun_advice,
            ],
        )
    return incident.diagnostic(
        CAUSE,
        "confirmed",
        f"{incident.call_name} is given {known[0]}",
        labels=[
            incident.label(
                "call",
                incident.site,
                "freed again here" if place.kind == "freed" else "this free is refused",
            ),
            *incident.buffer_labels(place.allocation),
        ],
        help=[known[1]],
    )
