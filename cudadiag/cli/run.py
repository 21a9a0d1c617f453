from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cudadiag.cli.reporting import reports

if TYPE_CHECKING:
    from cudadiag.model.report import Report


@click.command(context_settings={"allow_interspersed_args": False})
@click.option(
    "--tool",
    type=click.Choice(["memcheck", "racecheck", "initcheck", "synccheck", "all"]),
    help="The sanitizer tool; `all` runs the program once for each.  [default: memcheck]",
)
@click.option(
    "--fast",
    is_flag=True,
    help="Run at native speed, with no sanitizer; only faults that the GPU traps are seen.",
)
@click.option("--leaks", is_flag=True, help="Also report memory that is never freed.")
@click.option("--keep-pools", is_flag=True, help="Leave Python frameworks' memory pools on.")
@click.option(
    "--timeout",
    type=click.FloatRange(min=0, min_open=True),
    metavar="SECONDS",
    help="End the program after this long.",
)
@click.option(
    "--save",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Keep the recording, for `cudadiag analyze`.",
)
@click.option(
    "--sanitizer",
    metavar="PATH",
    help="The compute-sanitizer to use, or `wheel` for the one from pip.",
)
@click.option(
    "--sanitizer-arg",
    "sanitizer_args",
    multiple=True,
    metavar="ARG",
    help="Pass ARG to the sanitizer. Repeatable.",
)
@click.argument(
    "command", nargs=-1, required=True, type=click.UNPROCESSED, metavar="PROGRAM [ARGS]..."
)
@reports(to_stderr=True)
def run(command: tuple[str, ...], save: Path | None, **options: Any) -> Report:
    """Run a program and diagnose it.

    The program keeps its stdin, stdout and stderr; the report follows on stderr.
    """
    from cudadiag.collect.options import RunOptions
    from cudadiag.pipeline.running import run_program

    return run_program(command, RunOptions(**options), save)
