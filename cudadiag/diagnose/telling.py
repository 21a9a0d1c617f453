"""Words a diagnostic from a cause's phrase and the facts that the log gives around it."""

from collections.abc import Iterable, Mapping
from string import Formatter

from cudadiag.diagnose.cause import Cause
from cudadiag.diagnose.incident import Incident
from cudadiag.model.events import Notice
from cudadiag.model.phrases import Meaning, PrintedError, Templates
from cudadiag.model.report import Diagnostic
from cudadiag.read.patterns import loosely

_FACT_LETTERS = 200


def _printed(incident: Incident) -> list[Notice | PrintedError]:
    return [event for event in incident.events if isinstance(event, Notice | PrintedError)]


def _texts(incident: Incident, part: str) -> list[str]:
    texts = (event.values.get(part, "") for event in _printed(incident))
    return list(dict.fromkeys(filter(None, texts)))[:8]


def line_says(incident: Incident, pattern: str) -> bool:
    """Whether the printed line itself holds the pattern."""
    return any(map(loosely(pattern).search, _texts(incident, "line")))


def log_says(incident: Incident, pattern: str) -> bool:
    """Whether the printed line, or those around it, hold the pattern."""
    return line_says(incident, pattern) or any(
        map(loosely(pattern).search, _texts(incident, "passage"))
    )


def facts_in(incident: Incident, *patterns: str) -> dict[str, str]:
    """The patterns' named groups. The printed line outranks the lines around it."""
    facts: dict[str, str] = {}
    for text in (*_texts(incident, "line"), *_texts(incident, "passage")):
        for match in filter(None, (loosely(pattern).search(text) for pattern in patterns)):
            named = match.groupdict().items()
            facts = {k: " ".join(v.split())[:_FACT_LETTERS] for k, v in named if v} | facts
    return facts


def filled(templates: Templates, facts: Mapping[str, str]) -> str:
    """The first template whose facts are all known, or an empty string."""
    for template in (templates,) if isinstance(templates, str) else templates:
        if all(name in facts for _, name, _, _ in Formatter().parse(template) if name):
            return template.format_map(facts)
    return ""


def _worded(incident: Incident, cause: Cause) -> tuple[Meaning, str] | None:
    """The first of the cause's phrases in the incident that has a headline, and its quotation."""
    own = (event.values for event in _printed(incident) if event.cause == cause.name)
    meanings = ((cause.phrases[values["phrase"]], values["quoted"]) for values in own)
    return next((pair for pair in meanings if pair[0].says), None)


def told(
    incident: Incident, cause: Cause, *, notes: Iterable[str] = (), help: Iterable[str] = ()
) -> Diagnostic | None:
    """The diagnostic, if the incident is one of the cause's phrases that has its own words.

    The rule's `notes` and `help` follow the phrase's. `{quoted}` is the log from the phrase on.
    """
    worded = _worded(incident, cause)
    if worded is None:
        return None
    meaning, quoted = worded
    facts = facts_in(incident, *filter(None, (meaning.needs, *meaning.facts))) | {"quoted": quoted}
    return incident.call_diagnostic(
        cause,
        meaning.confidence,
        filled(meaning.says, facts),
        notes=[filled(meaning.note, facts), *notes],
        help=[filled(meaning.fix, facts), *help],
    )
