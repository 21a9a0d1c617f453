from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cudadiag.cli.reporting import gated_reports
from cudadiag.model.tools import GUARD_SIDES, TOOL_CHOICES

if TYPE_CHECKING:
    from cudadiag.model.report import Report
    from cudadiag.pipeline.gate import Gate


@click.command(context_settings={"allow_interspersed_args": False})
@click.option(
    "--tool",
    type=click.Choice(TOOL_CHOICES),
    help="A sanitizer tool, `all` for each of those four in turn, or streamcheck, which finds a"
    " missing wait between streams with no sanitizer.  [default: memcheck]",
)
@click.option(
    "--fast/--no-fast",
    default=None,
    help="Run at native speed, with no sanitizer; only faults that the GPU traps are seen.",
)
@click.option(
    "--guard/--no-guard",
    default=None,
    help="As --fast, with unmapped memory beside each buffer, so that the GPU traps an overflow.",
)
@click.option(
    "--guard-side",
    type=click.Choice(GUARD_SIDES),
    help="Which edge of a buffer touches the unmapped memory.  [default: end]",
)
@click.option("--leaks/--no-leaks", default=None, help="Also report memory that is never freed.")
@click.option(
    "--keep-going/--no-keep-going",
    default=None,
    help="End only the kernel that faults, so that one run finds each faulty kernel or test.",
)
@click.option(
    "--keep-pools/--no-keep-pools", default=None, help="Leave Python frameworks' memory pools on."
)
@click.option(
    "--timeout",
    type=click.FloatRange(min=0, min_open=True),
    metavar="SECONDS",
    help="End the program after this long.",
)
@click.option(
    "--stall",
    type=click.FloatRange(min=0, min_open=True),
    metavar="SECONDS",
    help="End and diagnose a run whose GPU has work, but has finished none for this long.",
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
    callback=lambda _context, _option, values: values or None,
    metavar="ARG",
    help="Pass ARG to the sanitizer. Repeatable.",
)
@click.argument(
    "command", nargs=-1, required=True, type=click.Path(readable=False), metavar="PROGRAM [ARGS]..."
)
@gated_reports(inputs="command", runs_program=True)
def run(command: tuple[str, ...], save: Path | None, gate: Gate, **options: Any) -> Report:
    """Run a program and diagnose it.

    The program keeps its stdin, stdout and stderr; the report follows on stderr.
    """
    from cudadiag.pipeline.running import run_program
    from cudadiag.runner.forwarding import catching_forwarded_signals

    # Until the report is out, and not only while the program runs.
    click.get_current_context().with_resource(catching_forwarded_signals())
    return gate.judge(run_program(command, gate.run_options(options), save))
