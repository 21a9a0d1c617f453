from cudadiag.diagnose.cause import Cause
from cudadiag.diagnose.incident import Incident
from cudadiag.model.report import Diagnostic

CAUSE = Cause("copy-direction")


def _kind(source: bool, destination: bool) -> str:
    names = {True: "Device", False: "Host"}
    return f"cudaMemcpy{names[source]}To{names[destination]}"


def diagnose(incident: Incident) -> Diagnostic | None:
    if incident.error == "cudaErrorInvalidMemcpyDirection":
        return incident.call_diagnostic(
            CAUSE,
            "confirmed",
            f"{incident.call_name} is given a direction that it does not allow",
            help=[
                "pass the `cudaMemcpyKind` that matches the pointers, or `cudaMemcpyDefault`; a"
                " symbol or an array is always the device side"
            ],
        )
    if len(incident.sides) != 2 or incident.error != "cudaErrorInvalidValue":
        return None
    to, origin = incident.sides
    wrong = [
        side for side in (to, origin) if side.operand.kind == "device" and side.place.kind == "host"
    ]
    if not wrong:
        return None
    declared = _kind(origin.operand.kind != "host", to.operand.kind != "host")
    actual = _kind(origin.place.is_gpu_memory, to.place.is_gpu_memory)
    if origin.place.is_gpu_memory or to.place.is_gpu_memory:
        fix = f"the destination comes first: swap the two pointers, or pass `{actual}`"
    else:
        fix = (
            f"neither pointer is device memory: as the {wrong[0].name}, pass the pointer from"
            " `cudaMalloc`, not its address"
        )
    return incident.diagnostic(
        CAUSE,
        "confirmed",
        f"{incident.call_name} says `{declared}`, but its {wrong[0].name} is {wrong[0].place}",
        labels=[
            incident.label(
                "call",
                incident.site,
                f"the destination is {to.place}; the source is {origin.place}",
            ),
            *incident.buffer_labels(origin.place.allocation or to.place.allocation),
        ],
        help=[fix],
    )
