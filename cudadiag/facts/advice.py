"""What is known about the errors that people meet."""

import os
import tomllib
from functools import cache
from typing import NamedTuple

# Which causes a call of each kind can have, by a part of its name.
_CAUSES_BY_CALL = {
    "Memcpy": ("copy-", "array-copy-", "bad-pitch", "null-", "symbol-", "use-after-"),
    "Memset": ("copy-out-", "null-", "symbol-", "host-", "use-after-"),
    "Launch": ("launch-", "arch-", "invalid-handle"),
    "Free": ("invalid-free",),
}


class Advice(NamedTuple):
    meaning: str
    causes: list[str]
    next: str


@cache
def _table() -> dict[str, Advice]:
    with open(os.path.join(os.path.dirname(__file__), "error_advice.toml"), "rb") as file:
        return {name: Advice(**entry) for name, entry in tomllib.load(file).items()}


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
