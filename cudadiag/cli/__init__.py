"""The command line. Each command imports what it needs only when it runs."""

import atexit
import gc
from typing import Any

import click

from cudadiag import __version__
from cudadiag.cli.analyze import analyze
from cudadiag.cli.demo import demo
from cudadiag.cli.doctor import doctor
from cudadiag.cli.explain import explain
from cudadiag.cli.inspect import inspect
from cudadiag.cli.run import run
from cudadiag.model.errors import InputError

USAGE_ERROR, INCONCLUSIVE = 2, 3


class _Commands(click.Group):
    """Exit code 1 means findings, so no failure of cudadiag's own may end with it."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            _fail(ctx, str(error), USAGE_ERROR)
        except KeyboardInterrupt:
            _fail(ctx, "interrupted", INCONCLUSIVE)
        except (click.ClickException, click.exceptions.Exit, click.Abort, BrokenPipeError):
            raise
        except Exception as error:
            import os

            if os.environ.get("CUDADIAG_DEBUG"):
                raise
            advice = "this is a bug in cudadiag: report it with the output under CUDADIAG_DEBUG=1"
            _fail(ctx, f"{type(error).__name__}: {error}; {advice}", INCONCLUSIVE)


def _fail(context: click.Context, message: str, code: int) -> None:
    from cudadiag.render.plain import printable

    click.echo(f"cudadiag: {printable(message)}", err=True)
    context.exit(code)


@click.group(
    "cudadiag",
    cls=_Commands,
    commands=[run, analyze, explain, inspect, doctor, demo],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="cudadiag")
def main() -> None:
    """Name the root cause of a CUDA error, once, on your line, with the fix.

    \b
    Exit codes: 0 clean, 1 findings, 2 wrong usage, 3 not fully checked,
    4 the program failed with no CUDA cause.
    """
    atexit.register(gc.freeze)  # spares the interpreter's last collections
