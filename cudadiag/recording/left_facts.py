"""The files that the Python hook's facts.py left."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import msgspec

from cudadiag.cuda.frames import enters_compiled_code, is_library
from cudadiag.model.frames import Stack
from cudadiag.recording.mentions import Mentions

T = TypeVar("T")


def left_facts(paths: list[Path], kind: type[T]) -> Iterator[T]:
    """A file is empty if it was taken back, and cut short if its process was killed."""
    for path in paths:
        with suppress(OSError, msgspec.DecodeError, UnicodeDecodeError):
            yield msgspec.json.decode(path.read_bytes(), type=kind)


def kept_stack(stack: Stack, mentions: Mentions) -> Stack:
    """The innermost frame and the user's, with their files named as a trace names them."""
    whole = (
        f if f.file.startswith("<") else replace(f, file=os.path.abspath(f.file)) for f in stack
    )
    kept = tuple(
        frame
        for depth, frame in enumerate(whole)
        if not depth or not is_library(frame) or enters_compiled_code(frame)
    )
    mentions.lines.update((frame.file, frame.line) for frame in kept)
    return kept
