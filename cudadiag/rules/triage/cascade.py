"""In a log, the first fault is the cause, and the errors after it are its cascade."""

from cudadiag.rules.triage.finding import Finding


def follow_cascade(findings: list[Finding]) -> list[Finding]:
    roots: list[Finding] = []
    for finding in findings:
        if roots and finding.diagnostic.cause == "stale-async-error":
            roots[0].absorb(finding)
        else:
            roots.append(finding)
    return roots
