"""Puts what follows from a cause under that cause."""

from collections.abc import Hashable
from dataclasses import replace

from cudadiag.cuda import errors
from cudadiag.cuda.frames import api_of
from cudadiag.diagnose import registry
from cudadiag.diagnose.cause import Rank
from cudadiag.diagnose.incident import END_OF_TIME, Incident
from cudadiag.diagnose.triage.correlation import death_of
from cudadiag.diagnose.triage.finding import STALE, Finding
from cudadiag.diagnose.triage.grouping import site_key
from cudadiag.diagnose.triage.last_error import link_check
from cudadiag.diagnose.triage.severity import was_retried
from cudadiag.model.events import ApiError, Leak
from cudadiag.model.report import CONFIDENCES, Consequence, Diagnostic


def _may_share_process(first: Incident, second: Incident) -> bool:
    if first.process is None or second.process is None:
        return True
    pids = {process.pid for process in (first.process, *first.peers)}
    return any(process.pid in pids for process in (second.process, *second.peers))


def _with_other_line(found: Diagnostic, other: Diagnostic) -> Diagnostic:
    shown = {label.location for label in found.labels}
    labels = (*found.labels, *(label for label in other.labels if label.location not in shown))
    notes = found.notes
    if other.cause != found.cause:
        notes += (f"the same launch also has `{other.cause}`: {other.message}",)
    return replace(found, labels=labels[:8], notes=notes, count=found.count + other.count)


def _launch_key(finding: Finding) -> Hashable:
    fault = finding.incident.fault
    if fault is None or fault.access == "copy":
        return finding
    return fault.kernel, site_key(fault.stack), fault.kind == "uninitialized"


def _one_for_each_launch(findings: list[Finding]) -> list[Finding]:
    """One mistake often faults on several lines of a kernel."""
    launches: dict[Hashable, list[Finding]] = {}
    for finding in findings:
        launches.setdefault(_launch_key(finding), []).append(finding)
    merged = []
    for group in launches.values():
        best = min(group, key=lambda finding: CONFIDENCES.index(finding.diagnostic.confidence))
        for other in (finding for finding in group if finding is not best):
            best.diagnostic = _with_other_line(best.diagnostic, other.diagnostic)
        merged.append(best)
    return merged


def _killer_of(
    incident: Incident, findings: list[Finding], order: list[Incident]
) -> Finding | None:
    """The earlier fault that left no context for this call to work in."""
    killers = [f for f in findings if f.kills_context and _may_share_process(f.incident, incident)]
    if errors.is_sticky(incident.error):
        return next(iter(killers), None)
    if incident.call and incident.process:
        return next(iter(killers), None) if incident.moment > death_of(incident.process) else None
    return next((f for f in killers if order.index(f.incident) < order.index(incident)), None)


def _is_left_null_by(failure: Finding, finding: Finding) -> bool:
    """Whether a finding comes from using what a failed allocation never returned."""
    failed, user = failure.incident, finding.incident
    if not finding.cause.may_follow_null or was_retried(failed):
        return False
    if failed.call is None or failed.process is None:
        return True
    made = (buffer.made.sequence for buffer in failed.process.allocations)
    has_fallback = bool(failure.checks) and any(failed.moment < at < user.moment for at in made)
    return failed.moment <= user.moment and not has_fallback


def _explains(other: Finding, finding: Finding, *, is_earlier: bool) -> bool:
    cause = finding.cause
    if other.cause.leaves_null:
        return _is_left_null_by(other, finding)
    if other.cause.breaks_capture:
        uses_graph = finding.incident.api.startswith(("cudaGraph", "cuGraph"))
        return is_earlier and (uses_graph or cause.breaks_capture)
    if other.cause.stops_check:
        # A sanitizer that cannot work with the device makes every later call fail.
        return is_earlier and cause.rank is Rank.VAGUE and finding.incident.error is not None
    if other.cause.leaves_no_context:
        return cause.rank is Rank.VAGUE or cause.stops_check
    return other.kills_context and isinstance(finding.incident.first, Leak)


def _parent_of(finding: Finding, findings: list[Finding]) -> Finding | None:
    position = findings.index(finding)
    parents = (
        other
        for index, other in enumerate(findings)
        if index != position
        and _may_share_process(other.incident, finding.incident)
        and _explains(other, finding, is_earlier=index < position)
    )
    return next(parents, None)


def _add_interrupted_calls(finding: Finding) -> None:
    """A core dump, or cudadiag, ends the process inside the call that would have been blamed."""
    incident = finding.incident
    if not (incident.fault and finding.kills_context and incident.process):
        return
    if death_of(incident.process) != END_OF_TIME:
        return  # it lived to see the error
    for call in incident.process.unfinished:
        line = incident.line_of(call)
        if line != incident.site or call.kind != "launch":
            message = f"`{api_of(call)}` would have failed only because of this"
            finding.add(Consequence(STALE, finding.diagnostic.error, message, line))


def link(incidents: list[Incident]) -> list[Finding]:
    """One finding for each root cause."""
    calls = [incident for incident in incidents if isinstance(incident.first, ApiError)]
    findings = _one_for_each_launch(
        [Finding(i, registry.diagnose(i)) for i in incidents if i not in calls]
    )
    for incident in calls:
        if killer := _killer_of(incident, findings, incidents):
            killer.add_innocent(incident)
        elif not (incident.is_last_error_check and link_check(incident, findings, incidents)):
            findings.append(Finding(incident, registry.diagnose(incident)))
    findings.sort(key=lambda finding: incidents.index(finding.incident))
    for finding in findings:
        _add_interrupted_calls(finding)
    for finding in reversed(findings.copy()):
        if parent := _parent_of(finding, findings):
            parent.absorb(finding)
            findings.remove(finding)
    return findings
