"""Finds compute-sanitizer, and asks it what it can do."""

import re
import shutil
import subprocess
from dataclasses import dataclass

from cudadiag.host.toolkit import find_in_wheels, find_program

NAME = "compute-sanitizer"


class SanitizerUnavailableError(Exception):
    """There is no sanitizer that works."""


@dataclass(frozen=True, slots=True)
class Sanitizer:
    """An installed sanitizer. Its own help text tells which flags this version has."""

    path: str
    version: tuple[int, ...]
    help: str

    def has(self, flag: str) -> bool:
        return bool(re.search(rf"{flag}(?![\w-])", self.help))


def find_sanitizer(choice: str | None = None) -> Sanitizer:
    """`choice` is a path, or `wheel` for the one that the `sanitizer` extra installs."""
    if choice is None or choice == "wheel":
        path = find_in_wheels(NAME) if choice else find_program(NAME)
    else:
        path = shutil.which(choice) or shutil.which(NAME, path=choice)
    if path is None:
        where = f" at {choice}" if choice not in (None, "wheel") else ""
        raise SanitizerUnavailableError(f"{NAME} was not found{where}")
    try:
        done = subprocess.run(
            [path, "--help"], stdin=subprocess.DEVNULL, capture_output=True, timeout=20, check=False
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise SanitizerUnavailableError(f"{path} does not start: {error}") from error
    text = done.stdout.decode(errors="replace")
    version = re.search(r"Version (\d+(?:\.\d+)+)", text)
    if not version:
        raise SanitizerUnavailableError(f"{path} does not answer like {NAME}")
    return Sanitizer(path, tuple(map(int, version[1].split(".")))[:3], text)
