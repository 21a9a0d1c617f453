import re

from cudadiag.diagnose.cause import Cause
from cudadiag.diagnose.incident import Incident
from cudadiag.model.phrases import meaning_of
from cudadiag.model.report import Diagnostic

CAUSE = Cause(
    "fork-after-init",
    leaves_no_context=True,
    breaks_every_call=True,
    on_purpose="never",
    phrases=meaning_of(
        "cannot re-initialize CUDA in forked subprocess",
        "CUDA initialized before forking",
        topic="fork",
    ),
)

_WORKER = re.compile(r"multiprocessing/(process|pool|popen_fork)\.py|data/_utils/worker\.py")


def diagnose(incident: Incident) -> Diagnostic | None:
    is_refused = incident.error == "cudaErrorInitializationError"
    # A printed error does not say which process it came from.
    suspects = incident.evidence.processes if incident.first.printed else (incident.process,)
    was_forked = any(process and process.forked_after_init for process in suspects)
    is_proven = incident.is_notice("fork") or (is_refused and was_forked)
    in_worker = incident.first.printed and any(_WORKER.search(f.file) for f in incident.stack)
    if not is_proven and not (is_refused and in_worker):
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
        "confirmed" if is_proven else "likely",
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
