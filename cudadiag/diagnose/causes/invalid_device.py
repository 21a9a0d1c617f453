from cudadiag.diagnose.cause import Cause
from cudadiag.diagnose.incident import Incident
from cudadiag.model.phrases import meaning_of
from cudadiag.model.report import Diagnostic
from cudadiag.model.wording import counted

CAUSE = Cause(
    "invalid-device",
    phrases=meaning_of("but torch.cuda.device_count() is", error="cudaErrorInvalidDevice"),
)


def diagnose(incident: Incident) -> Diagnostic | None:
    if incident.error != "cudaErrorInvalidDevice":
        return None
    process = incident.process or next(iter(incident.evidence.processes), None)
    count = len(process.devices) if process else 0
    visible = process.visible_devices if process else None
    return incident.call_diagnostic(
        CAUSE,
        "confirmed",
        f"{incident.call_name} names a GPU that the program cannot see",
        notes=[
            (
                f"it sees {counted(count, 'GPU')}, so the highest number is {count - 1}"
                if count
                else ""
            ),
            (
                f'CUDA_VISIBLE_DEVICES is "{visible}", and the visible GPUs are numbered from 0'
                if visible
                else ""
            ),
            *incident.driver_notes,
        ],
        help=[
            "use a number below `cudaGetDeviceCount`; in a job, take the local rank modulo that"
            " count"
        ],
    )
