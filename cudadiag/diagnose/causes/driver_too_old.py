from cudadiag.diagnose.cause import Cause
from cudadiag.diagnose.incident import Incident
from cudadiag.model.phrases import meaning_of
from cudadiag.model.report import Diagnostic

CAUSE = Cause(
    "driver-too-old",
    no_usable_gpu=True,
    leaves_no_context=True,
    breaks_every_call=True,
    about_a_line=False,
    confirmed_by="own-help",
    phrases=meaning_of(
        "CUDA driver version is insufficient",
        "NVIDIA driver on your system is too old",
        "unsatisfied condition: cuda",
        error="cudaErrorInsufficientDriver",
    ),
)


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
