from dataclasses import replace

from cudadiag.diagnose.cause import Cause
from cudadiag.diagnose.incident import Incident
from cudadiag.model.report import Consequence, Diagnostic

CAUSE = Cause("argument-mismatch", on_purpose="rarely")


def diagnose(incident: Incident) -> Diagnostic | None:
    if incident.evidence.arguments is None:
        return None  # and most runs need not load the rest
    from cudadiag.diagnose.arguments.mismatches import mismatch_in
    from cudadiag.diagnose.arguments.wording import account_of

    noted, process = mismatch_in(incident), incident.process
    if noted is None or process is None:
        return None
    account = account_of(noted)
    found = incident.diagnostic(
        CAUSE,
        "confirmed" if account.is_certain else "likely",
        f"{incident.kernel_name} {account.problem}",
        labels=[incident.launch_label("launched here")],
        notes=account.notes,
        help=account.help,
    )
    is_inside = any(call.time == noted.time for call in process.unfinished)
    if not is_inside or incident.evidence.look:
        return found
    ending = Consequence(CAUSE.name, None, "the process then died inside the launch")
    return replace(found, consequences=(ending,))
