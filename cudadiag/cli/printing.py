"""Printing, and the format option of `explain`, `inspect` and `doctor`."""

import contextlib
import errno
import os
import sys
from collections.abc import Iterator
from typing import TextIO

import click

from cudadiag.model.errors import InputError

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

format_option = click.option(
    "--format",
    "format_name",
    type=click.Choice(["text", "json"]),
    default="text",
    help="What to print.",
)


@contextlib.contextmanager
def while_read(stream: TextIO) -> Iterator[None]:
    """Writes until the reader has gone. The exit code must still be true after that."""
    try:
        yield
        stream.flush()
    except (OSError, AttributeError) as error:  # a closed stream is None
        # Python flushes once more as it exits, and would change the code if that failed.
        with contextlib.suppress(OSError, AttributeError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if stream is sys.stdout and getattr(error, "errno", None) in _NO_ROOM:
            raise InputError(
                "cannot write the output: there is no room for it; make some"
            ) from error


def show(text: str) -> None:
    with while_read(sys.stdout):
        sys.stdout.buffer.write(f"{text}\n".encode(errors="replace"))
