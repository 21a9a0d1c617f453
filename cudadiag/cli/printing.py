"""The option and the output that `explain`, `inspect` and `doctor` share."""

import contextlib
import os
import sys

import click

format_option = click.option(
    "--format",
    "format_name",
    type=click.Choice(["text", "json"]),
    default="text",
    help="What to print.",
)


def show(text: str) -> None:
    try:
        sys.stdout.buffer.write(f"{text}\n".encode(errors="replace"))
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has gone. The exit code must still be true, so the last flush may not fail.
        with contextlib.suppress(OSError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
