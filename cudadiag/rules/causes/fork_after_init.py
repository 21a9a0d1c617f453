from cudadiag.model.report import Diagnostic
from cudadiag.rules.incident import Incident

CAUSE = "fork-after-init"


def diagnose(incident: Incident) -> Diagnostic | None:
    is_refused = incident.error == "cudaErrorInitializationError"
    was_forked = incident.process is not None and incident.process.forked_after_init
    if not incident.is_notice("fork") and not (is_refused and was_forked):
        return None
    starts = (
        call
        for process in incident.evidence.processes
        for call in process.calls
        if call.kind == "init"
    )
    first_use = next((call for call in starts if not call.result), None)
    return incident.diagnostic(
        CAUSE,
        "confirmed",
        "a child process uses CUDA, but it was forked after its parent had initialised CUDA",
        labels=[
            incident.label("call", incident.site, "the child calls CUDA here"),
            incident.label(
                "conflict", incident.line_of(first_use), "the parent initialised CUDA here"
            ),
        ],
        help=[
            "fork before the first CUDA call, or start the child with exec; in Python, use the"
            " `spawn` start method"
        ],
        error="cudaErrorInitializationError",
    )
