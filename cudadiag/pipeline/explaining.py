"""Answers a question about an error or a cause."""

from cudadiag.facts import errors
from cudadiag.facts.advice import advice_for
from cudadiag.facts.errors import ErrorCode
from cudadiag.model.errors import InputError


def _describe(error: ErrorCode, lead: str) -> list[str]:
    lines = [lead, f'  message: "{error.message}"']
    lines += [f"  driver name: {error.driver_name}"] if error.driver_name else []
    lines.append("  sticky: every later call fails too" if error.sticky else "  not sticky")
    if advice := advice_for(error.name):
        lines += [f"  {advice.meaning}", f"  likely causes: {', '.join(advice.causes)}"]
    return [*lines, f"  next: {advice.next if advice else 'cudadiag run ./your-program'}"]


def explain_text(query: str) -> str:
    lines: list[str] = []
    if query.isdecimal():
        today, old = errors.by_number(int(query)), errors.by_old_number(int(query))
        lines += _describe(today, f"{query} is {today.name}") if today else []
        if old and old != today:
            lines += _describe(
                old, f"{query} was {old.name} up to CUDA 10.0, and is {old.number} today"
            )
    elif error := errors.by_text(query):
        lines = _describe(error, f"{error.name} is {error.number}")
    else:
        from cudadiag.rules.catalogue import explanation

        page = explanation(query)
        lines = [f"{page.cause}: {page.title}", "", page.text] if page else []
    if not lines:
        raise InputError(f"{query} is not a CUDA error or a cause; try a number such as 700")
    return "\n".join(lines)
