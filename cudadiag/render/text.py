"""The report for a terminal."""

import re
import textwrap
from collections.abc import Iterator

from rich.text import Text

from cudadiag.model.frames import Location
from cudadiag.model.report import Consequence, Diagnostic, Label, Report
from cudadiag.render.plain import place_text, printable

_STYLES = {"error": "bold red", "warning": "bold yellow", "note": "bold cyan"}
_GUTTER = "bold blue"
_CONSEQUENCES_SHOWN = 4
_NOTES_SHOWN = 5


def _wrapped(
    lead: Text, body: str, width: int, style: str = "", indent: Text | None = None
) -> Iterator[Text]:
    indent = Text(" " * len(lead)) if indent is None else indent
    lines = textwrap.wrap(
        printable(body), width, initial_indent=" " * len(lead), subsequent_indent=" " * len(indent),
        break_on_hyphens=False, break_long_words=False,
    )  # fmt: skip
    for number, line in enumerate(lines or [""]):
        yield (indent if number else lead) + Text(line.lstrip(), style)


def _excerpt(found: Diagnostic, report: Report, width: int) -> Iterator[Text]:
    """Each labelled line once, the one to edit first."""
    by_line: dict[Location, list[Label]] = {found.location: []} if found.location else {}
    for label in found.labels:
        by_line.setdefault(label.location, []).append(label)
    digits = max((len(str(location.line)) for location in by_line), default=0)
    margin = Text(f"{'':{digits}} |", _GUTTER)
    file = None
    for location, labels in by_line.items():
        is_main = location == found.location
        if location.file != file or not location.code:
            arrow = Text(f"{'':{digits}}{'-->' if is_main else ':::'} ", _GUTTER)
            yield arrow + Text(printable(place_text(location, report)))
        file = location.file
        if location.code:
            code, room = printable(location.code.strip()), max(width - digits - 3, 20)
            yield margin
            yield Text(f"{location.line:>{digits}} | ", _GUTTER) + Text(
                code if len(code) <= room else code[: room - 3] + "..."
            )
        style = _STYLES[found.severity] if is_main else _GUTTER
        for label in labels:
            lead = margin + Text(" ^ " if is_main else " - ", style)
            yield from _wrapped(lead, label.text, width, style, margin + Text("   "))


def _consequence(consequence: Consequence, report: Report) -> str:
    where = f"at {place_text(consequence.location, report)}, " if consequence.location else ""
    times = (
        f" ({consequence.count:,} times)"
        if consequence.count > 1 and "only because" in consequence.message
        else ""
    )
    innocent = (
        "; that line is innocent"
        if consequence.message.endswith("only because of this") and where
        else ""
    )
    follows = "" if consequence.cause == "stale-async-error" else "as a result, "
    return f"{follows}{where}{consequence.message}{times}{innocent}"


def _ranks(ranks: tuple[int, ...]) -> str:
    shown = ", ".join(map(str, ranks[:16]))
    return shown if len(ranks) <= 16 else f"{shown} and {len(ranks) - 16:,} more"


def _remarks(found: Diagnostic, report: Report) -> Iterator[tuple[str, str]]:
    if found.origin:
        yield "log", str(found.origin)
    if found.tests:
        yield "test", ", ".join(found.tests[:5]) + (", ..." if len(found.tests) > 5 else "")
    if found.ranks:
        yield "rank", _ranks(found.ranks)
    yield from (("note", note) for note in found.notes)
    for consequence in found.consequences[:_CONSEQUENCES_SHOWN]:
        yield "note", _consequence(consequence, report)
    if (more := len(found.consequences) - _CONSEQUENCES_SHOWN) > 0:
        yield "note", f"{more} more later errors follow from this; the JSON report lists them"
    yield from (("help", advice) for advice in found.help)


def _diagnostic(found: Diagnostic, report: Report, width: int) -> Iterator[Text]:
    lead = Text(f"{found.severity}[{found.cause}]", _STYLES[found.severity]) + Text(": ", "bold")
    hedge = "" if found.confidence == "confirmed" else f" ({found.confidence})"
    yield from _wrapped(lead, found.message + hedge, width, "bold", Text("  "))
    if found.severity == "note":
        where = f"at {place_text(found.location, report)}: " if found.location else ""
        yield from _wrapped(Text("  "), where + (found.notes[-1] if found.notes else ""), width)
        return
    yield from _excerpt(found, report, width)
    for kind, remark in _remarks(found, report):
        yield from _wrapped(
            Text(f"  {kind}: ", "bold green" if kind == "help" else "bold"), remark, width
        )


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def summary(report: Report) -> str:
    """The report in one line."""
    causes = [found for found in report.diagnostics if report.fails(found)]
    suppressed = sum(found.suppressed is not None for found in report.diagnostics)
    tolerated = sum(
        found.severity != "note"
        and not (report.fails(found) or found.stopped_check or found.suppressed is not None)
        for found in report.diagnostics
    )
    extras = [f"{_count(tolerated, 'finding')} below the failing severity"] * bool(tolerated)
    extras += [f"{suppressed:,} suppressed"] * bool(suppressed)
    tail = f" ({', '.join(extras)})" if extras else ""
    if causes:
        reports = sum(found.count + sum(c.count for c in found.consequences) for found in causes)
        verb = f"({causes[0].confidence}) explains" if len(causes) == 1 else "explain"
        return (
            f"{_count(len(causes), 'cause')} {verb} {_count(reports, 'report')}{tail}. More:"
            f" cudadiag explain {causes[0].cause}"
        )
    return {
        "inconclusive": f"Inconclusive: the run was not fully checked{tail}.",
        "program-failed": f"The program failed, and no CUDA cause was found{tail}.",
    }.get(
        report.outcome,
        f"Clean: nothing fails the check{tail}." if tail else "Clean: no CUDA error was found.",
    )


def lines(report: Report, width: int = 80) -> Iterator[Text]:
    notes = 0
    for found in report.diagnostics:
        notes += found.severity == "note"
        if found.suppressed is not None:
            where = f" at {place_text(found.location, report)}" if found.location else ""
            yield from _wrapped(
                Text("suppressed: ", "dim"), f"{found.cause}{where}: {found.suppressed}", width
            )
        elif found.severity != "note" or notes <= _NOTES_SHOWN:
            yield from _diagnostic(found, report, width)
            yield Text()
    if notes > _NOTES_SHOWN:
        yield Text(f"{notes - _NOTES_SHOWN} more handled errors are in the JSON report.")
    for gap in report.gaps:
        yield from _wrapped(Text("gap: ", "bold yellow"), gap, width)
    style = {"clean": "bold green", "findings": "bold"}.get(report.outcome, "bold yellow")
    closing = summary(report)
    # The command stays on one line, so that it can be copied.
    for part in [closing] if len(closing) <= width else re.split(r" (?=More: )", closing):
        yield from _wrapped(Text(), part, width, style)


def render(report: Report) -> str:
    return "".join(f"{line.plain.rstrip()}\n" for line in lines(report))
