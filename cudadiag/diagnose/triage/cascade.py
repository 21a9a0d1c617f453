"""In a log, the first fault is the cause, and the errors after it are its cascade."""

from dataclasses import replace

from cudadiag.cuda import errors
from cudadiag.diagnose.cause import Rank
from cudadiag.diagnose.causes import hardware_fault, no_device
from cudadiag.diagnose.incident import Incident
from cudadiag.diagnose.triage.finding import Finding
from cudadiag.diagnose.triage.log_confidence import weigh_in_log
from cudadiag.diagnose.triage.severity import weigh
from cudadiag.model.events import ApiError, Assertion, Notice

# Errors that say only that something failed.
_EMPTY_ERRORS = (None, "cudaErrorUnknown", "cudaErrorInitializationError", "cudaErrorInvalidPtx")


def _vagueness(finding: Finding) -> int:
    """0 for a finding that stands on its own. Others give way to any that is less vague.

    Their place in the log means little, since stdout, stderr and ranks are buffered apart.
    """
    first, found = finding.incident.first, finding.diagnostic
    rank = finding.cause.rank
    if rank is Rank.MACHINE and found.confidence != "possible":
        return 0
    if isinstance(first, Notice) and first.topic in ("xid", "library-status"):
        return 4 if rank is Rank.VAGUE else 3
    if isinstance(first, Notice) and first.topic == "phrase" and found.confidence == "possible":
        return 2
    if isinstance(first, ApiError) and first.other_reading:
        return 2
    if rank is Rank.VAGUE and isinstance(first, ApiError):
        return 2 if found.error in _EMPTY_ERRORS else 0
    return 1 if rank is Rank.ECHO else 0


def _is_echo(finding: Finding, root: Finding) -> bool:
    """Whether both are the same failure, told twice."""
    found, known = finding.diagnostic, root.diagnostic
    first, fault = finding.incident.first, finding.incident.fault
    if isinstance(first, Assertion) and isinstance(root.incident.first, Assertion):
        return first.expression == root.incident.first.expression or not first.thread
    if fault and root.incident.fault:
        return not fault.device_stack and fault.text == root.incident.first.text
    is_same = found.error == known.error and found.error is not None
    return is_same and (first.printed or root.incident.first.printed)


def _follows(finding: Finding, root: Finding) -> bool:
    """Whether a later finding is explained by an earlier one."""
    first, cause = finding.incident.first, finding.cause
    if root.cause.stops_check:
        return bool(_vagueness(finding))
    if (cause.stops_check or cause.rank is Rank.VAGUE) and isinstance(first, Notice):
        return root.kills_context or bool(_vagueness(finding))  # a fault also ends the tool
    if not first.printed:
        return cause.rank is Rank.ECHO
    is_machine = root.cause.breaks_every_call and cause is not hardware_fault.CAUSE
    is_general = cause.rank is Rank.VAGUE or cause is root.cause
    return bool(_vagueness(finding)) or is_machine or is_general


def _parent_of(finding: Finding, roots: list[Finding]) -> Finding | None:
    echoed = (root for root in roots if _is_echo(finding, root))
    return next(echoed, None) or next((root for root in roots if _follows(finding, root)), None)


def _join(root: Finding, finding: Finding) -> None:
    if not _is_echo(finding, root):
        root.absorb(finding)
        return
    known, found = root.diagnostic, finding.diagnostic
    is_repeat = root.incident.first.printed == finding.incident.first.printed
    root.diagnostic = replace(
        known,
        count=known.count + (found.count if is_repeat else 0),
        location=known.location or found.location,
        labels=known.labels or found.labels,
        ranks=tuple(sorted({*known.ranks, *found.ranks})),
    )
    root.add(*found.consequences)


def _explains_earlier(finding: Finding, earlier: Finding) -> bool:
    """Whether a finding says better what an earlier one was about."""
    if _is_echo(earlier, finding):
        fault = earlier.incident.fault
        is_bare = fault is not None and not fault.device_stack
        is_general = earlier.cause.rank == Rank.VAGUE != finding.cause.rank
        return is_bare or is_general
    if finding.cause.rank is Rank.MACHINE and not _vagueness(finding):
        return bool(_vagueness(earlier)) or earlier.cause is no_device.CAUSE
    if earlier.cause.rank is Rank.ECHO and errors.is_sticky(earlier.diagnostic.error):
        return finding.kills_context and finding.cause.rank is not Rank.ECHO
    is_real = not finding.cause.stops_check
    return is_real and _vagueness(finding) < _vagueness(earlier) > 1


def _hardware_behind(findings: list[Finding]) -> list[Finding]:
    """One rank may name a hardware error after others only saw their kernels fail."""
    causes = {finding.cause for finding in findings}
    if all(cause.rank is not Rank.ECHO for cause in causes) or hardware_fault.CAUSE in causes:
        return []
    evidence = findings[0].incident.evidence
    for event in (*evidence.events, *evidence.printed):
        incident = Incident((event,), evidence)
        if found := hardware_fault.diagnose(incident):
            return [Finding(incident, found)]
    return []


def follow_cascade(findings: list[Finding]) -> list[Finding]:
    """The root causes in order, then the warnings and notes, which explain nothing."""
    roots: list[Finding] = []
    asides = []
    for finding in findings + _hardware_behind(findings):
        finding.diagnostic = weigh_in_log(finding)
        if weigh(finding).severity != "error":
            asides.append(finding)
        elif explained := [root for root in roots if _explains_earlier(finding, root)]:
            roots[roots.index(explained[0])] = finding
            roots = [root for root in roots if root not in explained]
            for root in explained:
                _join(finding, root)
        elif parent := _parent_of(finding, roots):
            _join(parent, finding)
        else:
            roots.append(finding)
    # A warning that came true is told once, as the error.
    causes = {root.diagnostic.cause for root in roots}
    return roots + [
        aside
        for aside in asides
        if not (aside.incident.first.tolerated and aside.diagnostic.cause in causes)
    ]
