from cudadiag.diagnose.cause import Cause, Rank
from cudadiag.diagnose.incident import Incident
from cudadiag.model.phrases import meaning_of
from cudadiag.model.report import Diagnostic

CAUSE = Cause(
    "driver-mismatch",
    rank=Rank.MACHINE,
    no_usable_gpu=True,
    leaves_no_context=True,
    breaks_every_call=True,
    about_a_line=False,
    confirmed_by="doctor",
    phrases=meaning_of(
        "driver/library version mismatch",
        "NVRM: API mismatch",
        "does not match DSO version",
        error="cudaErrorSystemDriverMismatch",
    ),
)

_PROBLEMS = {
    "cudaErrorSystemDriverMismatch": (
        "the driver's library and its kernel module are of different versions",
        "after a driver update, reboot; in a container, remove any libcuda that the image brings",
    ),
    "cudaErrorCompatNotSupportedOnDevice": (
        "a forward-compatibility libcuda is loaded, and this GPU does not support that",
        "take the `compat` folder off the library path, or update the host's driver",
    ),
    "cudaErrorStubLibrary": (
        "the program loaded the toolkit's stub libcuda, not the driver",
        "take the `stubs` folder off LD_LIBRARY_PATH and the program's rpath",
    ),
    "cudaErrorSystemNotReady": (
        "a part of the driver stack is not running or does not match",
        "on an NVSwitch machine, start the fabric manager of the driver's own version",
    ),
}


def diagnose(incident: Incident) -> Diagnostic | None:
    if incident.error not in _PROBLEMS:
        return None
    message, fix = _PROBLEMS[incident.error]
    return incident.call_diagnostic(CAUSE, "likely", message, help=[fix])
