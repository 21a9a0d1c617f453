from cudadiag.diagnose.incident import Incident
from cudadiag.model.report import Diagnostic

CAUSE = "driver-too-old"


def diagnose(incident: Incident) -> Diagnostic | None:
    if incident.error not in ("cudaErrorInsufficientDriver", "cudaErrorCallRequiresNewerDriver"):
        return None
    return incident.call_diagnostic(
        CAUSE,
        "likely",
        "the driver is older than the CUDA runtime that the program was built with",
        notes=[
            "CUDA says the same when there is no driver at all, as in a container without GPU"
            " access"
        ],
        help=[
            "update the driver, or build with an older toolkit; `cudadiag doctor` shows both"
            " versions"
        ],
    )
