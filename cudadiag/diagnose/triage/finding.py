"""A diagnosed incident, while triage works on it."""

from dataclasses import dataclass, field, replace

from cudadiag.cuda import errors
from cudadiag.diagnose.cause import Cause
from cudadiag.diagnose.causes import stale_async_error
from cudadiag.diagnose.incident import Incident
from cudadiag.diagnose.registry import cause_of
from cudadiag.diagnose.triage.untrapped import UNTRAPPED
from cudadiag.model.report import Consequence, Diagnostic

STALE = stale_async_error.CAUSE.name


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
    def cause(self) -> Cause:
        return cause_of(self.diagnostic)

    @property
    def kills_context(self) -> bool:
        fault = self.incident.fault
        if fault:
            return (
                fault.kind != "uninitialized"
                and fault.problem not in ("freed", UNTRAPPED)
                and fault.access != "copy"
            )
        return self.cause.kills_context or errors.is_sticky(self.diagnostic.error)

    def add(self, *consequences: Consequence) -> None:
        merged: dict[Consequence, int] = {}
        for each in (*self.diagnostic.consequences, *consequences):
            once = replace(each, count=1)
            merged[once] = merged.get(once, 0) + each.count
        counted = tuple(replace(once, count=count) for once, count in merged.items())
        self.diagnostic = replace(self.diagnostic, consequences=counted)

    def add_innocent(self, incident: Incident) -> None:
        """A later call that failed only because of this finding."""
        what = incident.call_name if incident.error else incident.first.text
        what = "a later operation" if incident.in_python else what
        test = incident.call.test if incident.call else ""
        if test and test not in self.diagnostic.tests:
            what += f" in {test}"
        message = f"{what} failed only because of this" if incident.error else f"then: {what}"
        self.add(Consequence(STALE, incident.error, message, incident.site, incident.count))

    def absorb(self, other: "Finding") -> None:
        """Another finding that follows from this one, with all that follows from it."""
        found = other.diagnostic
        self.add(
            Consequence(found.cause, found.error, found.message, found.location, found.count),
            *found.consequences,
        )
