from cudadiag.model.report import Diagnostic
from cudadiag.rules.incident import Incident

CAUSE = "hardware-fault"

_PROBLEMS = {
    "cudaErrorECCUncorrectable": "the GPU's memory has an error that ECC could not correct",
    "cudaErrorNvlinkUncorrectable": "an NVLink connection has an error that could not be corrected",
}


def diagnose(incident: Incident) -> Diagnostic | None:
    if incident.error not in _PROBLEMS:
        return None
    return incident.call_diagnostic(
        CAUSE,
        "likely",
        _PROBLEMS[incident.error],
        notes=["the program is probably not at fault"],
        help=[
            "look for Xid lines in `dmesg`, and run on another GPU; report the card if it happens"
            " again"
        ],
    )
