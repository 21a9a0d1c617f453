"""Excuses the findings that a suppression or the baseline covers. None is ever dropped."""

import difflib
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from cudadiag.diagnose.catalogue import cause_names
from cudadiag.model.policy import KnownFinding, Suppression
from cudadiag.model.report import Diagnostic, Report

IN_BASELINE = "in the baseline"


def _file_matches(pattern: str, path: str) -> bool:
    """A pattern may start at any folder of the path, and may name a folder."""
    pattern, parts = pattern.removeprefix("./").rstrip("/"), path.split("/")
    return any(
        tail == pattern or fnmatchcase(tail, pattern) or fnmatchcase(tail, f"{pattern}/*")
        for tail in ("/".join(parts[start:]) for start in range(len(parts)))
    )


def _selects(selector: str, pattern: str, found: Diagnostic, report: Report) -> bool:
    if selector == "file":
        file = found.location.file if found.location else ""
        path = file if pattern.startswith("/") else report.repository_path(file)
        return bool(file) and _file_matches(pattern, path)
    value: str | None = getattr(found, selector)
    if value and selector == "library":
        value, pattern = value.lower(), pattern.lower()
    return value is not None and (value == pattern or fnmatchcase(value, pattern))


def _covers(suppression: Suppression, found: Diagnostic, report: Report) -> bool:
    return not found.stopped_check and all(
        _selects(selector, pattern, found, report)
        for selector, pattern in suppression.patterns.items()
    )


def _unused_warning(suppression: Suppression) -> str:
    cause = suppression.patterns.get("cause", "")
    close = [] if cause in cause_names() else difflib.get_close_matches(cause, cause_names(), n=1)
    advice = f'did you mean "{close[0]}"?' if close else "remove it if no other run needs it"
    return f"the suppression with {suppression} matched nothing; {advice}"


def suppress(report: Report, suppressions: Sequence[Suppression]) -> Report:
    def judged(found: Diagnostic) -> Diagnostic:
        reasons = (s.reason for s in suppressions if _covers(s, found, report))
        return replace(found, suppressed=next(reasons, found.suppressed))

    unused = [
        _unused_warning(suppression)
        for suppression in suppressions
        if not any(_covers(suppression, found, report) for found in report.diagnostics)
    ]
    # A run that was not checked says nothing about which suppressions are still needed.
    warnings = unused if report.outcome != "inconclusive" else []
    return replace(
        report,
        diagnostics=tuple(map(judged, report.diagnostics)),
        warnings=(*report.warnings, *warnings),
    )


def _identity(finding: Diagnostic | KnownFinding) -> tuple[str, str]:
    """A known warning that turns into an error is news."""
    return finding.fingerprint, finding.severity


def _can_be_known(found: Diagnostic) -> bool:
    return found.severity != "note" and not found.stopped_check and found.suppressed is None


def excuse_known(report: Report, baseline: Sequence[KnownFinding]) -> Report:
    """An entry excuses one finding, so a second copy of a known faulty line still fails."""
    left = Counter(map(_identity, baseline))

    def judged(found: Diagnostic) -> Diagnostic:
        if not _can_be_known(found) or _identity(found) not in left:
            return found
        if not left[_identity(found)]:
            note = "the baseline holds this fault in fewer places; the new one may be its twin"
            return replace(found, notes=(*found.notes, note))
        left[_identity(found)] -= 1
        return replace(found, suppressed=IN_BASELINE)

    return replace(report, diagnostics=tuple(map(judged, report.diagnostics)))


def _entry(found: Diagnostic, report: Report) -> KnownFinding:
    path = report.repository_path(found.location.file) if found.location else ""
    return KnownFinding(
        file=path.rpartition("/")[2] if path.startswith("/") else path,
        cause=found.cause,
        name=found.kernel or found.api or "",
        severity=found.severity,
        fingerprint=found.fingerprint,
    )


def next_baseline(
    report: Report, old: Sequence[KnownFinding], *, is_shared: bool
) -> tuple[KnownFinding, ...]:
    """Entries go only when a whole run shows that they are fixed. One rank of many is not whole."""
    entries = [_entry(found, report) for found in report.diagnostics if _can_be_known(found)]
    if report.checked and not (is_shared or report.cut_short_by_fault or report.program_failed):
        return tuple(entries)
    seen = Counter(map(_identity, entries))
    for known in old:
        seen[_identity(known)] -= 1
        if seen[_identity(known)] < 0:
            entries.append(known)
    return tuple(entries)
