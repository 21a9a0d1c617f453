from cudadiag.diagnose.cause import Cause
from cudadiag.diagnose.incident import Incident
from cudadiag.model.report import Diagnostic

CAUSE = Cause("divergent-barrier")


def diagnose(incident: Incident) -> Diagnostic | None:
    fault = incident.fault
    if fault is None or fault.kind != "barrier":
        return None
    if "invalid arguments" in fault.text.lower():
        problem = "calls a warp barrier with a mask that does not match the threads that reach it"
        fix = (
            "make the mask name exactly the threads that get here; compute it with `__ballot_sync`"
            " before the branch"
        )
    else:
        problem = "has a barrier that only some of its threads reach"
        fix = (
            "move the barrier out of the branch or loop, so that every thread that it waits for"
            " reaches it"
        )
    return incident.diagnostic(
        CAUSE,
        "confirmed",
        f"{incident.kernel_name} {problem}",
        labels=[incident.label("access", incident.access, "this barrier"), incident.launch_label()],
        notes=[f"the sanitizer said: {fault.text}"],
        help=[fix],
    )
