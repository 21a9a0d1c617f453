"""The diagnostics and gaps of one run or log."""

import hashlib
from dataclasses import replace

from cudadiag.facts.frames import base_name, is_python, user_frames
from cudadiag.facts.names import short_name
from cudadiag.model.evidence import Evidence, Gap
from cudadiag.model.report import Consequence, Diagnostic
from cudadiag.rules.triage.cascade import follow_cascade
from cudadiag.rules.triage.finding import STALE, Finding
from cudadiag.rules.triage.grouping import group, group_printed
from cudadiag.rules.triage.intent import weigh
from cudadiag.rules.triage.linking import link

CUT_SHORT = Gap("The fault ended the program's GPU work, so what comes after it was not checked.")
_ADD_LINES = "build with `-g -lineinfo`, and do not strip the binary, to see the source lines"


def _fingerprint(found: Diagnostic, finding: Finding) -> str:
    """Made of what stays put when addresses, threads, folders and line numbers change."""
    place = found.location
    frames = user_frames(finding.incident.stack, finding.incident.kernel)
    function = short_name(frames[0].function) if frames and not found.kernel else ""
    where = (base_name(place.file), "".join(place.code.split())) if place else ("", "")
    is_vague = found.cause == "unclassified" or not (place or found.kernel or found.api)
    parts = (
        found.cause,
        found.kernel or found.api or "",
        function,
        *where,
        found.error or "" if is_vague else "",
    )
    return hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()[:16]


def _with_context(found: Diagnostic, finding: Finding) -> Diagnostic:
    """Adds how the line was reached or, where there is no line, how to get one."""
    if found.stopped_check:
        return found
    incident = finding.incident
    frames = user_frames(incident.stack, incident.kernel)
    notes, advice = [], []
    callers = [f"{base_name(frame.file)}:{frame.line}" for frame in frames if frame.line]
    callers = list(dict.fromkeys(callers))[1:3]
    if callers and incident.site and incident.site.line == next(f.line for f in frames if f.line):
        notes.append(
            f"the {'launch' if incident.launch else 'call'} was reached from"
            f" {', from '.join(callers)}"
        )
    if incident.peers and incident.process and incident.process.rank is not None:
        notes.append(
            f"rank {incident.process.rank} met this first, and the numbers shown are its own"
        )
    if frames and not incident.site and frames[0].function:
        notes.append(f"the call came from `{short_name(frames[0].function)}`")
    in_own_kernel = (
        incident.fault and user_frames(incident.fault.device_stack) and not found.library
    )
    lacks_device_line = (
        in_own_kernel and not incident.access and incident.fault and incident.fault.kind != "assert"
    )
    if (frames and not incident.site) or (lacks_device_line and not any(map(is_python, frames))):
        advice.append(_ADD_LINES)
    return replace(found, notes=(*found.notes, *notes), help=(*found.help, *advice))


def _with_checks(found: Diagnostic, finding: Finding) -> Diagnostic:
    """Lists the `cudaGetLastError` at which the user saw an error that was made elsewhere."""
    checks = [check for check in finding.checks if check.site and check.site != found.location]
    seen = (
        Consequence(STALE, c.error, f"{c.call_name} reports it", c.site, c.count) for c in checks
    )
    return (
        replace(found, consequences=(*found.consequences, *seen))
        if found.severity == "error"
        else found
    )


def _has_cause(diagnostics: list[Diagnostic]) -> bool:
    return any(diagnostic.severity == "error" for diagnostic in diagnostics)


def _finish(findings: list[Finding]) -> list[Diagnostic]:
    weighed = [
        (_with_context(_with_checks(weigh(finding), finding), finding), finding)
        for finding in findings
    ]
    return [replace(found, fingerprint=_fingerprint(found, finding)) for found, finding in weighed]


def diagnose(evidence: Evidence) -> tuple[list[Diagnostic], list[Gap]]:
    findings = link(group(evidence))
    if evidence.run is None:
        findings = follow_cascade(findings)
    faulty = [
        finding for finding in findings if finding.incident.fault or finding.diagnostic.consequences
    ]
    if faulty and evidence.unreported:
        most = max(faulty, key=lambda finding: finding.diagnostic.count)
        most.diagnostic = replace(
            most.diagnostic, count=most.diagnostic.count + evidence.unreported
        )
    diagnostics = _finish(findings)
    gaps = list(evidence.gaps)
    is_unchecked = any(gap.blocking for gap in gaps)
    if not _has_cause(diagnostics) and (evidence.program_failed or is_unchecked):
        # Some errors are raised by the runtime or a framework, and no tool sees them.
        printed = _finish(follow_cascade(link(group_printed(evidence))))
        diagnostics += [
            found
            for found in printed
            if found.severity == "error" and found.cause != "unclassified"
        ]
    # Only a fatal fault accounts for the reports that were not printed: nothing ran after it.
    has_fatal_fault = any(finding.incident.fault and finding.kills_context for finding in findings)
    if evidence.unreported and not has_fatal_fault:
        text = (
            f"The sanitizer stopped printing after its limit, and {evidence.unreported:,} more"
            " reports were not read."
        )
        gaps.append(Gap(f"{text} Run again with `--sanitizer-arg=--print-limit=0`.", blocking=True))
    if any(finding.kills_context for finding in findings) and evidence.run:
        gaps.append(CUT_SHORT)
    if any(
        finding.incident.is_notice("sanitizer-warning")
        and "undetected" in finding.incident.first.text
        for finding in findings
    ):
        gaps.append(
            Gap("The sanitizer warned that it did not track all of the run.", blocking=True)
        )
    if any(_ADD_LINES in found.help for found in diagnostics):
        gaps.append(
            Gap(
                "Some source lines are unknown. Build with `-g -lineinfo`, and do not strip the"
                " binary."
            )
        )
    return diagnostics, gaps
