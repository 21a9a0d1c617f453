"""What is known about the errors that people meet."""

import os
import tomllib
from functools import cache
from typing import NamedTuple

from cudadiag.model.answer import Reason

# Which causes a call of each kind can have, by a part of its name.
_CAUSES_BY_CALL = {
    "Memcpy": ("copy-", "array-copy-", "bad-pitch", "null-", "symbol-", "use-after-"),
    "Memset": ("copy-out-", "null-", "symbol-", "host-", "use-after-"),
    "Launch": ("launch-", "arch-", "invalid-handle"),
    "Free": ("invalid-free",),
}


RUN_COMMAND = "cudadiag run ./your-program"


class Advice(NamedTuple):
    """`reasons` are ranked, most likely first. `next` is a command."""

    meaning: str
    reasons: tuple[Reason, ...]
    steps: tuple[str, ...]
    next: str

    @property
    def causes(self) -> list[str]:
        return [reason.cause for reason in self.reasons if reason.cause]


def _reason(text: str) -> Reason:
    cause, colon, rest = text.partition(": ")
    return Reason(cause, rest) if colon and " " not in cause else Reason(None, text)


@cache
def _table() -> dict[str, Advice]:
    with open(os.path.join(os.path.dirname(__file__), "error_advice.toml"), "rb") as file:
        entries = tomllib.load(file)
    return {
        name: Advice(
            entry["meaning"],
            tuple(map(_reason, entry.get("reasons", ()))),
            tuple(entry.get("steps", ())),
            entry.get("next", RUN_COMMAND),
        )
        for name, entry in entries.items()
    }


def advice_for(error_name: str) -> Advice | None:
    return _table().get(error_name)


def likely_causes(error_name: str, api: str = "") -> list[str]:
    """The causes of an error, most likely first, narrowed to those that the call can have."""
    advice = advice_for(error_name)
    causes = advice.causes if advice else []
    if not api or error_name != "cudaErrorInvalidValue" or "LastError" in api:
        return causes
    possible = next((starts for word, starts in _CAUSES_BY_CALL.items() if word in api), ())
    return [cause for cause in causes if cause.startswith(possible)]
