"""The CUDA errors that a program printed while cudadiag ran it."""

from collections.abc import Iterator

from cudadiag.model.events import Event
from cudadiag.parse.log_blocks import plain_text
from cudadiag.parse.log_lines import numbered
from cudadiag.parse.sanitizer_text import MARKER


def read_program_output(output: str) -> Iterator[Event]:
    """Lines that look like the sanitizer's are not the run's own, and are passed over."""
    if output.strip():
        from cudadiag.parse.printed_errors import read_printed

        lines = numbered(plain_text(output), 1)
        yield from read_printed([line for line in lines if not line[1].startswith(MARKER)])
