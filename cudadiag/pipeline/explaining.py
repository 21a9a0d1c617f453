"""Answers a question about an error, a library status, an Xid or a cause."""

from dataclasses import replace

from cudadiag.cuda import answers, error_search, errors, library_status, xids
from cudadiag.model.answer import Answer, Reason
from cudadiag.model.errors import InputError

MAX_QUERY_LENGTH = 100_000
_MOST_ANSWERS, _MOST_SUGGESTIONS = 3, 6


def _cause(name: str) -> Answer | None:
    # Imported late, as its types cost more time than the whole answer for a number.
    from cudadiag.diagnose.catalogue import explanation

    page = explanation(name)
    if page is None:
        return None
    return Answer(kind="cause", name=name, headline=f"{name}: {page.title}", page=page.text)


def _causes() -> list[Answer]:
    from cudadiag.diagnose.catalogue import cause_names

    return [answer for answer in map(_cause, cause_names()) if answer]


def _with_titles(answer: Answer) -> Answer:
    """A cause that the table only names is described by its page's title."""

    def described(reason: Reason) -> Reason:
        page = _cause(reason.cause) if reason.cause and not reason.text else None
        return replace(reason, text=page.headline.partition(": ")[2]) if page else reason

    return replace(answer, likely_causes=tuple(map(described, answer.likely_causes)))


def _by_phrase(text: str) -> list[Answer]:
    """The causes whose phrases the text holds."""
    from cudadiag.diagnose.registry import phrases

    causes = (meaning.cause for words, meaning in phrases().items() if words.lower() in text)
    return list(filter(None, map(_cause, dict.fromkeys(causes))))


def _find(text: str) -> list[Answer]:
    if found := error_search.by_number(text):
        return found
    if cause := _cause(text.removeprefix("error[").rstrip("]:").replace("_", "-")):
        return [cause]
    if found := error_search.in_text(text):
        return found
    if cause := _cause(text.replace(" ", "-")):
        return [cause]
    partly = error_search.by_part(text)
    return partly if 0 < len(partly) <= _MOST_ANSWERS else _by_phrase(text)


def _not_found(query: str, text: str) -> InputError:
    shown = query if len(query) <= 60 else f"{query[:57]}..."
    if unknown := error_search.xid_numbers(text):
        return InputError(f"Xid {unknown[0]} is not in cudadiag's table; see NVIDIA's Xid catalog")
    if text.startswith("-") and text[1:].isdecimal():
        return InputError(
            f"{shown} is not a CUDA error, since those are never negative; "
            "try the message that came with it"
        )
    close = [answer.name for answer in error_search.by_part(text)]
    close = close or error_search.near_misses(text, (cause.name for cause in _causes()))
    if text.isdecimal() and len(text) < 5 and xids.by_number(int(text)):
        close = [f"Xid {text}"]
    hint = f"did you mean {', '.join(close[:_MOST_SUGGESTIONS])}? " if close else ""
    return InputError(
        f"`{shown}` is not one known error or cause; {hint}`cudadiag explain --list` shows them all"
    )


def explain(query: str) -> tuple[Answer, ...]:
    """Every meaning of a number, name, message, library status, Xid or cause.

    Raises InputError, with any near misses, if it has none.
    """
    if len(query) > MAX_QUERY_LENGTH:
        raise InputError("that is too long for `explain`; give a whole log to `cudadiag analyze`")
    query = " ".join(query.split())
    text = query.lower().strip("\"'`.,;:()# ")
    if found := _find(text):
        return tuple(map(_with_titles, found))
    raise _not_found(query, text)


def everything() -> tuple[Answer, ...]:
    """All that the tables hold."""
    found = (
        *map(answers.for_error, errors.all_errors()),
        *map(answers.for_status, library_status.all_statuses()),
        *map(answers.for_xid, xids.all_xids()),
        *_causes(),
    )
    return tuple(map(_with_titles, found))
