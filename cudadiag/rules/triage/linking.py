"""Puts what follows from a cause under that cause."""

from dataclasses import replace

from cudadiag.facts import errors
from cudadiag.facts.frames import plain_api, runtime_api, user_frames
from cudadiag.model.events import ApiError, Leak
from cudadiag.model.report import CONFIDENCES, Consequence
from cudadiag.rules import registry
from cudadiag.rules.incident import END_OF_TIME, Incident
from cudadiag.rules.triage.finding import STALE, Finding
from cudadiag.rules.triage.grouping import site_key
from cudadiag.rules.triage.intent import was_retried
from cudadiag.rules.triage.joining import death_of, is_last_error_check

_LINES_TO_CHECK = 6
_LEAVE_NO_CONTEXT = ("no-device", "driver-too-old", "driver-mismatch", "fork-after-init")
_FROM_A_FAILED_ALLOCATION = ("null-pointer", "unclassified", "invalid-free")


def _may_share_process(first: Incident, second: Incident) -> bool:
    if first.process is None or second.process is None:
        return True
    pids = {process.pid for process in (first.process, *first.peers)}
    return any(process.pid in pids for process in (second.process, *second.peers))


def _one_for_each_launch(findings: list[Finding]) -> list[Finding]:
    """One slip often faults on several lines of a kernel."""
    launches: dict[object, list[Finding]] = {}
    for finding in findings:
        fault = finding.incident.fault
        is_kernel = fault is not None and fault.access != "copy"
        key = (
            (fault.kernel, site_key(fault.stack), fault.kind == "uninitialized")
            if fault and is_kernel
            else finding
        )
        launches.setdefault(key, []).append(finding)
    merged = []
    for group in launches.values():
        best = min(group, key=lambda finding: CONFIDENCES.index(finding.diagnostic.confidence))
        for other in (finding.diagnostic for finding in group if finding is not best):
            found = best.diagnostic
            shown = {label.location for label in found.labels}
            labels = [label for label in other.labels if label.location not in shown]
            is_same = other.cause == found.cause
            notes = (
                () if is_same else (f"the same launch also has `{other.cause}`: {other.message}",)
            )
            best.diagnostic = replace(
                found,
                labels=(*found.labels, *labels)[:8],
                notes=found.notes + notes,
                count=found.count + other.count,
            )
        merged.append(best)
    return merged


def _checks_another_launch(check: Incident, failure: Incident) -> bool:
    """Whether a `cudaGetLastError` stands just after a launch that came after the failure."""
    checked = [(frame.file, frame.line) for frame in user_frames(check.stack) if frame.line][:3]
    failed = failure.site
    for call in failure.process.calls if failure.process else ():
        launch = failure.line_of(call) if call.launch and not call.result else None
        if launch is None or launch == failed or (failure.call and call.sequence < failure.moment):
            continue
        for file, line in checked:
            stands_after = file == launch.file and 0 <= line - launch.line <= _LINES_TO_CHECK
            failed_between = (
                failed is not None and failed.file == file and launch.line < failed.line <= line
            )
            if stands_after and not failed_between:
                return True
    return False


def _link_check(check: Incident, findings: list[Finding], order: list[Incident]) -> bool:
    earlier = [
        finding
        for finding in findings
        if finding.incident.error == check.error
        and order.index(finding.incident) < order.index(check)
    ]
    # The last error is the latest one, and reading it clears those before it too.
    for finding in [
        finding for finding in earlier if not finding.checks and not finding.picked_up
    ] or earlier[-1:]:
        if _checks_another_launch(check, finding.incident):
            finding.picked_up = True
            message = (
                f"{check.call_name} picked this error up later; the launch that it checks is"
                " correct"
            )
            finding.add(Consequence(STALE, check.error, message, check.site, check.count))
        else:
            finding.checks.append(check)
    return bool(earlier)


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
    if finding.diagnostic.cause not in _FROM_A_FAILED_ALLOCATION or was_retried(failed):
        return False
    if failed.call is None or failed.process is None:
        return True
    made = (buffer.made.sequence for buffer in failed.process.allocations)
    has_fallback = bool(failure.checks) and any(failed.moment < at < user.moment for at in made)
    return failed.moment <= user.moment and not has_fallback


def _explains(other: Finding, finding: Finding, *, is_earlier: bool) -> bool:
    cause = finding.diagnostic.cause
    if other.diagnostic.cause == "out-of-memory":
        return _is_left_null_by(other, finding)
    if other.diagnostic.cause == "capture-violation":
        uses_graph = finding.incident.api.startswith(("cudaGraph", "cuGraph"))
        return is_earlier and (uses_graph or cause == "capture-violation")
    if other.diagnostic.cause == "sanitizer-failed":
        # A sanitizer that cannot work with the device makes every later call fail.
        return is_earlier and cause == "unclassified" and finding.incident.error is not None
    if other.diagnostic.cause in _LEAVE_NO_CONTEXT:
        return cause in ("unclassified", "sanitizer-failed")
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
            api = runtime_api(call.stack) or plain_api(call.api)
            finding.add(
                Consequence(
                    STALE,
                    finding.diagnostic.error,
                    f"`{api}` would have failed only because of this",
                    line,
                )
            )


def link(incidents: list[Incident]) -> list[Finding]:
    """One finding for each root cause."""
    calls = [incident for incident in incidents if isinstance(incident.first, ApiError)]
    findings = _one_for_each_launch(
        [Finding(i, registry.diagnose(i)) for i in incidents if i not in calls]
    )
    for incident in calls:
        if killer := _killer_of(incident, findings, incidents):
            killer.add_innocent(incident)
        elif not (is_last_error_check(incident) and _link_check(incident, findings, incidents)):
            findings.append(Finding(incident, registry.diagnose(incident)))
    findings.sort(key=lambda finding: incidents.index(finding.incident))
    for finding in findings:
        _add_interrupted_calls(finding)
    for finding in reversed(findings.copy()):
        if parent := _parent_of(finding, findings):
            parent.absorb(finding)
            findings.remove(finding)
    return findings
