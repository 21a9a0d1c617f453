"""What a phrase in a log means."""

from typing import NamedTuple

from cudadiag.model.events import Topic


class Meaning(NamedTuple):
    """A CUDA `error`, a `topic`, or with neither just the `cause` that lists the phrase.

    `subject` names a library status. A `common` phrase is also said by software that has nothing
    to do with CUDA. A `tolerated` one is a warning, after which the program goes on. `explains` is
    a message for the rules.
    """

    error: str | None = None
    topic: Topic | None = None
    subject: str = ""
    common: bool = False
    tolerated: bool = False
    explains: str = ""
    cause: str = ""


def meaning_of(*phrases: str, **meaning: object) -> dict[str, Meaning]:
    """Several phrases that mean one thing. The keywords are the fields of `Meaning`."""
    return dict.fromkeys(phrases, Meaning(**meaning))  # type: ignore[arg-type]
