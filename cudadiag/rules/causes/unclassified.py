from dataclasses import replace

from cudadiag.facts import errors
from cudadiag.facts.advice import likely_causes
from cudadiag.model.report import Diagnostic
from cudadiag.rules.bad_access import ILLEGAL_ADDRESS, BadAccess, access_label, bad_access
from cudadiag.rules.incident import Incident

CAUSE = "unclassified"


def _candidates(causes: list[str]) -> str:
    return f"the likely causes, in order: {', '.join(causes)}" if causes else ""


def _wild_access(access: BadAccess) -> Diagnostic:
    incident = access.incident
    garbage = [p for p in access.pointers if p.declared and p.place.kind == "unknown"]
    if garbage and incident.process:
        notes = [
            f"{garbage[0]} is {garbage[0].place}",
            "it may never have been set, or have been cut to 32 bits",
        ]
        fix = "find where that pointer gets its value"
    else:
        large = any(p.place.allocation and p.place.allocation.size >> 31 for p in access.pointers)
        notes = [
            _candidates(
                ["index-overflow", "out-of-bounds"] if large else likely_causes(ILLEGAL_ADDRESS)
            )
        ]
        fix = ""
    return incident.diagnostic(
        CAUSE,
        "possible",
        f"{incident.kernel_name} uses an illegal address",
        labels=[access_label(incident, "it here"), incident.launch_label()],
        notes=notes,
        help=[
            fix,
            incident.rerun_advice or ""
            if fix
            else incident.rerun_advice or "print the pointer and the index at this line",
        ],
        error=ILLEGAL_ADDRESS,
    )


def diagnose(incident: Incident) -> Diagnostic:
    """Claims whatever no other rule did."""
    if access := bad_access(incident):
        return _wild_access(access)
    if error := errors.by_text(incident.error or ""):
        return incident.call_diagnostic(
            CAUSE,
            "possible",
            f"{incident.call_name} failed with {error.name}"
            + (f" ({error.message})" if error.message else ""),
            notes=[
                *(f"the {side.name} is {side.place}" for side in incident.sides),
                *incident.driver_notes,
                _candidates(likely_causes(error.name, incident.api)),
            ],
            help=[
                incident.rerun_advice
                if incident.evidence.run is None
                else "check this call's arguments against its documentation",
                f"`cudadiag explain {error.name}` describes the error",
            ],
        )
    where = f"{incident.kernel_name} failed" if incident.fault else "an error was reported"
    found = incident.diagnostic(
        CAUSE,
        "possible",
        f"{where}: {incident.first.text}",
        labels=[
            incident.label("access", incident.access, "here"),
            incident.launch_label()
            if incident.fault
            else incident.label("call", incident.site, "here"),
        ],
        help=[incident.rerun_advice or "run the program under cuda-gdb, which stops at the fault"],
    )
    return replace(found, severity="warning") if incident.is_notice("sanitizer-warning") else found
