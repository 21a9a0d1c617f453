"""The diagnostics and gaps of one run or log."""

from collections.abc import Iterator
from dataclasses import replace

from cudadiag.diagnose.triage.cascade import follow_cascade
from cudadiag.diagnose.triage.finding import Finding
from cudadiag.diagnose.triage.finishing import ADD_LINES, finish
from cudadiag.diagnose.triage.grouping import group, group_printed
from cudadiag.diagnose.triage.linking import link
from cudadiag.model.evidence import Evidence, Gap
from cudadiag.model.report import Diagnostic

CUT_SHORT = Gap("The fault ended the program's GPU work, so what comes after it was not checked.")
_UNTRACKED = Gap("The sanitizer warned that it did not track all of the run.", blocking=True)
_NO_LINES = Gap(
    "Some source lines are unknown. Build with `-g -lineinfo`, and do not strip the binary."
)


def _count_unreported(findings: list[Finding], unreported: int) -> None:
    """The reports past the sanitizer's limit are taken to be more of the commonest fault."""
    faulty = [f for f in findings if f.incident.fault or f.diagnostic.consequences]
    if most := max(faulty, key=lambda finding: finding.diagnostic.count, default=None):
        most.diagnostic = replace(most.diagnostic, count=most.diagnostic.count + unreported)


def _printed_causes(evidence: Evidence) -> list[Diagnostic]:
    """Some errors are raised by the runtime or a framework, and no tool sees them."""
    printed = map(finish, follow_cascade(link(group_printed(evidence))))
    return [d for d in printed if d.severity == "error" and d.cause != "unclassified"]


def _gaps(evidence: Evidence, findings: list[Finding]) -> Iterator[Gap]:
    yield from evidence.gaps
    killers = [finding for finding in findings if finding.kills_context]
    # Only a fatal fault accounts for the reports that were not printed: nothing ran after it.
    if evidence.unreported and not any(killer.incident.fault for killer in killers):
        yield Gap(
            f"The sanitizer stopped printing after its limit, and {evidence.unreported:,} more"
            " reports were not read. Run again with `--sanitizer-arg=--print-limit=0`.",
            blocking=True,
        )
    if killers and evidence.run:
        yield CUT_SHORT
    warnings = (f.incident.first for f in findings if f.incident.is_notice("sanitizer-warning"))
    if any("undetected" in warning.text for warning in warnings):
        yield _UNTRACKED


def diagnose(evidence: Evidence) -> tuple[list[Diagnostic], list[Gap]]:
    findings = link(group(evidence))
    if evidence.run is None:
        findings = follow_cascade(findings)
    _count_unreported(findings, evidence.unreported)
    diagnostics = list(map(finish, findings))
    ended_badly = evidence.program_failed or any(gap.blocking for gap in evidence.gaps)
    if ended_badly and not any(found.severity == "error" for found in diagnostics):
        diagnostics += _printed_causes(evidence)
    gaps = list(_gaps(evidence, findings))
    if any(ADD_LINES in found.help for found in diagnostics):
        gaps.append(_NO_LINES)
    return diagnostics, gaps
