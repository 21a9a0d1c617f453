"""A diagnosed incident, while triage works on it."""

from dataclasses import dataclass, field, replace

from cudadiag.facts import errors
from cudadiag.facts.frames import is_python
from cudadiag.model.report import Consequence, Diagnostic
from cudadiag.rules.incident import Incident
from cudadiag.rules.triage.untrapped import UNTRAPPED

STALE = "stale-async-error"


@dataclass(eq=False)
class Finding:
    """`checks` are the `cudaGetLastError` calls that read this error at once.

    `picked_up` says that a later check, meant for something else, read it instead.
    """

    incident: Incident
    diagnostic: Diagnostic
    checks: list[Incident] = field(default_factory=list)
    picked_up: bool = False

    @property
    def kills_context(self) -> bool:
        fault = self.incident.fault
        if fault:
            return (
                fault.kind != "uninitialized"
                and fault.problem not in ("freed", UNTRAPPED)
                and fault.access != "copy"
            )
        return errors.is_sticky(self.diagnostic.error)

    def add(self, *consequences: Consequence) -> None:
        merged = {
            (c.cause, c.error, c.message, c.location): c for c in self.diagnostic.consequences
        }
        for new in consequences:
            key = new.cause, new.error, new.message, new.location
            merged[key] = (
                replace(new, count=new.count + merged[key].count) if key in merged else new
            )
        self.diagnostic = replace(self.diagnostic, consequences=tuple(merged.values()))

    def add_innocent(self, incident: Incident) -> None:
        """A later call that failed only because of this finding."""
        is_framework = any(map(is_python, incident.stack))
        what = (
            "a later operation"
            if is_framework
            else incident.call_name
            if incident.error
            else incident.first.text
        )
        if test := incident.call.test if incident.call else "":
            what += "" if test in self.diagnostic.tests else f" in {test}"
        message = f"{what} failed only because of this" if incident.error else f"then: {what}"
        self.add(Consequence(STALE, incident.error, message, incident.site, incident.count))

    def absorb(self, other: "Finding") -> None:
        """Another finding that follows from this one, with all that follows from it."""
        found = other.diagnostic
        self.add(
            Consequence(found.cause, found.error, found.message, found.location, found.count),
            *found.consequences,
        )
