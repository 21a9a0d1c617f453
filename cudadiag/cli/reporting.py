"""The options and the output that `run`, `analyze` and `demo` share."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cudadiag.render import FORMATS, render

if TYPE_CHECKING:
    from cudadiag.model.report import Report


def _report_files(
    _context: click.Context, _option: click.Parameter, values: tuple[str, ...]
) -> list[tuple[str, Path]]:
    files = []
    for value in values:
        name, _, path = value.partition("=")
        if name not in FORMATS or not path:
            raise click.BadParameter(
                f"write FORMAT=FILE, where FORMAT is one of {', '.join(FORMATS)}"
            )
        files.append((name, Path(path)))
    return files


def _print(report: Report, format_name: str, *, to_stderr: bool) -> None:
    stream = sys.stderr if to_stderr else sys.stdout
    try:
        if format_name == "text" and stream.isatty():
            from rich.console import Console

            from cudadiag.render.text import lines

            console = Console(file=stream, highlight=False)
            for line in lines(report, min(console.width, 100)):
                console.print(line, soft_wrap=True)
        else:
            stream.buffer.write(render(report, format_name).encode(errors="replace"))
        stream.flush()
    except (OSError, AttributeError):
        # The reader has gone. The exit code must still be true, so the last flush may not fail.
        with contextlib.suppress(OSError, AttributeError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def reports(*, to_stderr: bool = False) -> Callable[[Callable[..., Report]], Callable[..., None]]:
    """Makes a command out of a function that returns a report."""

    def decorate(produce: Callable[..., Report]) -> Callable[..., None]:
        @click.option(
            "--format",
            "format_name",
            type=click.Choice(FORMATS),
            default="text",
            help="What to print.",
        )
        @click.option(
            "--report",
            "files",
            multiple=True,
            callback=_report_files,
            metavar="FORMAT=FILE",
            help="Also write a file. Repeatable.",
        )
        @functools.wraps(produce)
        def command(format_name: str, files: list[tuple[str, Path]], **arguments: Any) -> None:
            from cudadiag.collect.report_files import check_writable, write_whole

            for _, path in files:
                check_writable(path)
            report = produce(**arguments)
            _print(report, format_name, to_stderr=to_stderr)
            for name, path in files:
                write_whole(path, render(report, name))
            click.get_current_context().exit(report.exit_code)

        return command

    return decorate
