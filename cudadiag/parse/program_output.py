"""The CUDA errors that a program printed while cudadiag ran it."""

from collections.abc import Iterator

from cudadiag.model.events import Event
from cudadiag.parse.assertions import read_assertions


def read_program_output(output: str) -> Iterator[Event]:
    yield from read_assertions(output.splitlines())
