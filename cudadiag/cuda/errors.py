"""CUDA's error codes: today's and the old numbers, both APIs' names, and their messages."""

import os
from functools import cache
from typing import NamedTuple

# After one of these the context is dead, and every later call returns the same error.
_STICKY = frozenset({214, 220, 226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911})


class ErrorCode(NamedTuple):
    """`old_number` is the runtime's number up to CUDA 10.0. A missing name is empty."""

    number: int
    old_number: int | None
    runtime_name: str
    driver_name: str
    message: str

    @property
    def name(self) -> str:
        return self.runtime_name or self.driver_name

    @property
    def sticky(self) -> bool:
        return self.number in _STICKY


@cache
def all_errors() -> tuple[ErrorCode, ...]:
    with open(os.path.join(os.path.dirname(__file__), "errors.tsv"), encoding="utf-8") as table:
        rows = [line.rstrip("\n").split("\t") for line in table][1:]
    return tuple(ErrorCode(int(n), int(old) if old else None, *rest) for n, old, *rest in rows)


@cache
def _index() -> dict[str | int, ErrorCode]:
    index: dict[str | int, ErrorCode] = {}
    for error in all_errors():
        keys = (error.runtime_name, error.driver_name, error.message)
        index |= {error.number: error} | {key.lower(): error for key in keys if key}
    return index


def by_number(number: int) -> ErrorCode | None:
    """The error that has this number today."""
    return _index().get(number)


def by_old_number(number: int) -> ErrorCode | None:
    """The runtime error that had this number up to CUDA 10.0."""
    return next((error for error in all_errors() if error.old_number == number), None)


def by_text(text: str) -> ErrorCode | None:
    """The error with this runtime name, driver name or whole message, in any letter case."""
    return _index().get(text.lower())


def name_of(number: int) -> str | None:
    error = by_number(number)
    return error.name if error else None


def is_sticky_result(result: int) -> bool:
    """Whether a traced call found its context dead."""
    return bool(result) and is_sticky(name_of(result))


def is_sticky(name: str | None) -> bool:
    error = by_text(name) if name else None
    return bool(error and error.sticky)
