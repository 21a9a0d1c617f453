"""What is known about the Xid or library status that an incident names."""

from cudadiag.cuda import library_status, xids
from cudadiag.diagnose.cause import Cause
from cudadiag.diagnose.incident import Incident
from cudadiag.model.events import Notice
from cudadiag.model.report import Confidence, Diagnostic


def value_of(incident: Incident, name: str) -> str:
    return incident.first.values.get(name, "") if isinstance(incident.first, Notice) else ""


def quoted_note(incident: Incident) -> str:
    said = value_of(incident, "quoted") or value_of(incident, "detail")[:200]
    return f"the log says: {said}" if said else ""


def xid_of(incident: Incident) -> xids.Xid | None:
    return xids.by_number(int(value_of(incident, "number"))) if incident.is_notice("xid") else None


def status_of(incident: Incident) -> library_status.LibraryStatus | None:
    is_status = incident.is_notice("library-status")
    return library_status.by_name(incident.first.text) if is_status else None


def by_status(incident: Incident, cause: Cause, confidence: Confidence) -> Diagnostic | None:
    """The diagnostic for a library status whose likeliest cause is this one."""
    status = status_of(incident)
    if status is None or status.causes[:1] != (cause.name,):
        return None
    message = f"{status.name}: {status.meaning}"
    return incident.diagnostic(cause, confidence, message, help=[status.next_step])
