"""What a project has decided about its findings."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

FailOn = Literal["error", "warning", "never"]
SELECTORS = ("cause", "kernel", "api", "library", "file")

PROJECT_FILE = "pyproject.toml"


@dataclass(frozen=True, slots=True)
class Suppression:
    """Excuses the findings that match all of `patterns`, whose keys are among `SELECTORS`."""

    patterns: Mapping[str, str]
    reason: str

    def __str__(self) -> str:
        return ", ".join(f'{key} = "{pattern}"' for key, pattern in self.patterns.items())


@dataclass(frozen=True, slots=True, kw_only=True)
class Settings:
    """`run` holds defaults for the options of `run`, by their Python names."""

    path: Path | None = None
    fail_on: FailOn = "error"
    baseline: Path | None = None
    suppressions: tuple[Suppression, ...] = ()
    run: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True, order=True, kw_only=True)
class KnownFinding:
    """One entry of a baseline. `file`, `cause` and `name` are only for those who review it."""

    file: str = ""
    cause: str
    name: str = ""
    severity: str
    fingerprint: str
