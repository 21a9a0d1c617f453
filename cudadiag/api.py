"""The Python API. The package exports these names."""

import os
from collections.abc import Sequence
from pathlib import Path

from cudadiag.model.answer import Answer as Answer
from cudadiag.model.errors import InputError as InputError
from cudadiag.model.frames import Location as Location
from cudadiag.model.policy import FailOn
from cudadiag.model.report import BufferUse as BufferUse
from cudadiag.model.report import Consequence as Consequence
from cudadiag.model.report import Diagnostic as Diagnostic
from cudadiag.model.report import Label as Label
from cudadiag.model.report import Report as Report
from cudadiag.render import FORMATS, render

AnyPath = str | os.PathLike[str]


def _path(path: AnyPath | None) -> Path | None:
    return None if path is None else Path(path)


def run(
    command: AnyPath | Sequence[AnyPath],
    *,
    tool: str | None = None,
    fast: bool | None = None,
    guard: bool | None = None,
    guard_side: str | None = None,
    reproducer: AnyPath | None = None,
    reproduce: str | None = None,
    leaks: bool | None = None,
    keep_going: bool | None = None,
    keep_pools: bool | None = None,
    timeout: float | None = None,
    stall: float | None = None,
    sanitizer: AnyPath | None = None,
    sanitizer_args: Sequence[str] | None = None,
    save: AnyPath | None = None,
    fail_on: FailOn | None = None,
    baseline: AnyPath | None = None,
    config: AnyPath | None = None,
) -> Report:
    """Runs a program, with no shell, and diagnoses it. The options are those of `cudadiag run`.

    Settings are read only from `config`. Wrong usage raises `InputError` before the program starts.
    """
    from cudadiag.pipeline.gate import open_gate
    from cudadiag.pipeline.running import run_program

    words = [command] if isinstance(command, str | os.PathLike) else command
    if not words:
        raise InputError("the command is empty; give the program and its arguments")
    if isinstance(sanitizer_args, str):
        raise InputError(f"sanitizer_args takes a list; write [{sanitizer_args!r}]")
    gate = open_gate(config=_path(config), fail_on=fail_on, baseline=_path(baseline))
    given = {
        "tool": tool,
        "fast": fast,
        "guard": guard,
        "guard_side": guard_side,
        "reproducer": None if reproducer is None else os.fspath(reproducer),
        "reproduce": reproduce,
        "leaks": leaks,
        "keep_going": keep_going,
        "keep_pools": keep_pools,
        "timeout": timeout,
        "stall": stall,
        "sanitizer": None if sanitizer is None else os.fspath(sanitizer),
        "sanitizer_args": None if sanitizer_args is None else tuple(sanitizer_args),
    }
    options = gate.run_options(given)
    return gate.judge(run_program([os.fspath(word) for word in words], options, _path(save)))


def analyze(
    *paths: AnyPath,
    source_root: AnyPath | None = None,
    fail_on: FailOn | None = None,
    baseline: AnyPath | None = None,
    config: AnyPath | None = None,
) -> Report:
    """Diagnoses logs, saved runs and GPU core dumps together. Needs no GPU."""
    from cudadiag.pipeline.analysis import analyze_paths
    from cudadiag.pipeline.gate import open_gate

    if not paths:
        raise InputError("there is nothing to analyze; give a log or a saved run")
    gate = open_gate(config=_path(config), fail_on=fail_on, baseline=_path(baseline))
    return gate.judge(analyze_paths([os.fspath(path) for path in paths], _path(source_root)))


def explain(query: str | int) -> tuple[Answer, ...]:
    """Every meaning of an error's number, name or message, a library status, an Xid or a cause."""
    from cudadiag.pipeline import explaining

    return explaining.explain(str(query))


def format_report(report: Report, format_name: str = "text") -> str:
    """The report in one of the formats of `--format`."""
    if format_name not in FORMATS:
        raise InputError(f"there is no format {format_name}; choose from {', '.join(FORMATS)}")
    return render(report, format_name)
