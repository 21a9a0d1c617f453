"""The diagnostics and gaps of one run or log."""

from collections.abc import Iterator
from dataclasses import replace

from cudadiag.diagnose.cause import Rank
from cudadiag.diagnose.registry import cause_of
from cudadiag.diagnose.triage.cascade import follow_cascade
from cudadiag.diagnose.triage.finding import Finding
from cudadiag.diagnose.triage.finishing import finish, lacks_lines
from cudadiag.diagnose.triage.grouping import group, group_printed
from cudadiag.diagnose.triage.linking import link
from cudadiag.model.coverage import Coverage, Sight
from cudadiag.model.evidence import Evidence
from cudadiag.model.gaps import Gap, GapKind
from cudadiag.model.report import Diagnostic


def _count_unreported(findings: list[Finding], unreported: int) -> None:
    """The reports past the sanitizer's limit are taken to be more of the commonest fault."""
    faulty = [f for f in findings if f.incident.fault or f.diagnostic.consequences]
    if most := max(faulty, key=lambda finding: finding.diagnostic.count, default=None):
        most.diagnostic = replace(most.diagnostic, count=most.diagnostic.count + unreported)


def _printed_causes(evidence: Evidence) -> list[Diagnostic]:
    """Some errors are raised by the runtime or a framework, and no tool sees them."""
    printed = map(finish, follow_cascade(link(group_printed(evidence))))
    return [d for d in printed if d.severity == "error" and cause_of(d).rank is not Rank.VAGUE]


def _gaps(evidence: Evidence, findings: list[Finding]) -> Iterator[Gap]:
    killers = [finding for finding in findings if finding.kills_context]
    # Only a fatal fault accounts for the reports that were not printed: nothing ran after it.
    if evidence.unreported and not any(killer.incident.fault for killer in killers):
        yield GapKind.PRINT_LIMIT.gap(count=f"{evidence.unreported:,}")
    if killers and evidence.sees(Sight.RUN):
        yield GapKind.CUT_SHORT.gap()
    for finding in findings:
        if finding.incident.is_notice("sanitizer-doubt"):
            yield GapKind.SANITIZER_DOUBT.gap(said=finding.incident.first.text.rstrip("."))


def diagnose(evidence: Evidence) -> tuple[list[Diagnostic], Coverage]:
    findings = link(group(evidence))
    if not evidence.sees(Sight.RUN):
        findings = follow_cascade(findings)
    _count_unreported(findings, evidence.unreported)
    diagnostics = list(map(finish, findings))
    coverage = evidence.coverage.with_gaps(*_gaps(evidence, findings))
    if any(
        lacks_lines(f) for f, d in zip(findings, diagnostics, strict=True) if not d.stopped_check
    ):
        coverage = coverage.with_gaps(GapKind.NO_LINES.gap())
    ended_badly = evidence.program_failed or evidence.coverage.is_blocked
    if ended_badly and not any(found.severity == "error" for found in diagnostics):
        diagnostics += _printed_causes(evidence)
    return diagnostics, coverage
