"""The recording: a versioned folder that holds all the evidence of a run."""

import gzip
import io
import os
import re
import zlib
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, TypeVar, cast

import msgspec

from cudadiag.model.errors import InputError
from cudadiag.model.frames import ORIGINAL_LINES, RESULT_USES
from cudadiag.model.gaps import AnyGapKind
from cudadiag.model.instructions import INSTRUCTIONS
from cudadiag.model.runs import Run
from cudadiag.model.source import SOURCE_FACTS
from cudadiag.model.structs import STRUCTS
from cudadiag.model.trace import TRAPS, Process
from cudadiag.recording import version1, version2
from cudadiag.recording.commands import named_command
from cudadiag.recording.tool_files import DUMP_SUFFIX, TEXT_FILE, XML_FILE

FORMAT_VERSION = 3
MANIFEST, TRACE, OUTPUT = "recording.json", "trace.json", "output.txt"
# The manifest of a run that is being saved to the folder, or that never was.
UNFINISHED = "unfinished.json"
MANIFESTS = (MANIFEST, UNFINISHED)
CORE_ATTACHMENTS = (TRAPS, ORIGINAL_LINES, INSTRUCTIONS, RESULT_USES, SOURCE_FACTS, STRUCTS)
MAX_FILE_BYTES = 256 << 20

_MALFORMED = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)

T = TypeVar("T")


@dataclass(frozen=True, slots=True, kw_only=True)
class Manifest:
    """`root` is the folder that the command ran in. Each run has a subfolder."""

    format: int = FORMAT_VERSION
    cudadiag: str
    command: tuple[str, ...]
    root: str
    rank: int | None = None
    ranks: int | None = None
    sanitizer_version: tuple[int, ...] = ()
    missing_driver: bool = False
    driver_result: int = 0
    sanitizer_problem: str = ""
    runs: tuple[Run, ...] = ()
    sources: dict[str, dict[int, str]] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class _Versioned:
    format: int


def _gap_kind(_: type, name: str) -> AnyGapKind:
    return AnyGapKind.named(name)


class Recording:
    """A recording on disk. It may be a stranger's, so no link in it is followed."""

    def __init__(self, folder: Path, manifest: str = MANIFEST) -> None:
        self.folder = folder
        version = self.decode(manifest, _Versioned).format
        if version > FORMAT_VERSION:
            raise InputError(
                f"{folder} is a version {version} recording, and this cudadiag reads up to version "
                f"{FORMAT_VERSION}; upgrade cudadiag"
            )
        self.manifest = self._manifest(manifest, version)
        if not all(run.tool.isalpha() for run in self.manifest.runs):
            raise self.damaged(manifest, "a tool's name is not a word")

    def _manifest(self, name: str, version: int) -> Manifest:
        try:
            data = self.read(name)
            data = version1.upgraded(data) if version < 2 else data
            manifest = msgspec.json.decode(data, type=Manifest, dec_hook=_gap_kind)
        except _MALFORMED as error:
            raise self.damaged(name, error) from error
        if version > 2:
            return manifest
        runs = tuple(map(version2.upgraded, manifest.runs))
        return replace(manifest, command=named_command(manifest.command), runs=runs)

    def damaged(self, name: str, reason: object) -> InputError:
        return InputError(
            f"{self.folder / name} is damaged ({reason}); copy the recording again, or make a new "
            "one with `cudadiag run --save`"
        )

    def _open(self, name: str) -> IO[bytes]:
        for path in (self.folder / name, self.folder / f"{name}.gz"):
            if not os.path.lexists(path):
                continue
            expected = self.folder.resolve() / path.relative_to(self.folder)
            if not path.is_file() or path.resolve() != expected:
                raise self.damaged(name, "it is a link or not a file")
            return cast(IO[bytes], gzip.open(path)) if path.suffix == ".gz" else path.open("rb")
        return io.BytesIO()

    def read(self, name: str) -> bytes:
        """A file of the recording, compressed or not; empty if it has no such file."""
        pieces = []
        try:
            with self._open(name) as stream:
                while piece := stream.read(1 << 20):
                    pieces.append(piece)
                    if len(pieces) > MAX_FILE_BYTES >> 20:
                        raise self.damaged(name, f"it is over {MAX_FILE_BYTES >> 20} MB")
        except (OSError, EOFError, zlib.error) as error:
            raise self.damaged(name, error) from error
        return b"".join(pieces)

    def _required(self, name: str) -> bytes:
        if not (data := self.read(name)):
            raise self.damaged(name, "it is missing or empty")
        return data

    def decoded(self, name: str, data: bytes, kind: type[T]) -> T:
        try:
            return msgspec.json.decode(data, type=kind)
        except _MALFORMED as error:
            raise self.damaged(name, error) from error

    def decode(self, name: str, kind: type[T]) -> T:
        return self.decoded(name, self._required(name), kind)

    def processes(self, run: Run) -> tuple[Process, ...]:
        if run.ending == "not-started":
            return ()
        processes = self.decode(f"{run.folder}/{TRACE}", tuple[Process, ...])
        return (
            tuple(map(version1.with_streams, processes)) if self.manifest.format < 2 else processes
        )

    def attached(self, run: Run, name: str) -> bytes:
        """Empty if the run has no such attachment."""
        file = f"{run.folder}/{name}.json"
        if self.manifest.format > 2:
            return self._required(file) if name in run.attachments else self.read(file)
        try:
            return version2.attachment(name, lambda old: self.read(f"{run.folder}/{old}"))
        except _MALFORMED as error:
            raise self.damaged(file, error) from error


def _valid_text(value: object) -> object:
    """A path or an argument may hold bytes that are not UTF-8, which JSON cannot."""
    if isinstance(value, str):
        return value.encode(errors="replace").decode()
    if isinstance(value, dict):
        return {_valid_text(key): _valid_text(item) for key, item in value.items()}
    return [_valid_text(item) for item in value] if isinstance(value, list | tuple) else value


def encode(value: object) -> bytes:
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:
        return msgspec.json.encode(_valid_text(msgspec.to_builtins(value)))


def manifest_bytes(manifest: Manifest) -> bytes:
    return msgspec.json.format(encode(manifest), indent=1) + b"\n"


def write_manifest(folder: Path, manifest: Manifest) -> None:
    (folder / MANIFEST).write_bytes(manifest_bytes(manifest))


@dataclass(frozen=True, slots=True)
class Layout:
    """The names that a recording may hold. Anything else in its folder is the user's."""

    modes: Collection[str]
    checks: Collection[str]

    def is_run_folder(self, name: str) -> bool:
        return re.sub(r"-\d+$", "", name) in self.modes

    def is_run_file(self, path: Path) -> bool:
        core = (attachment.name for attachment in CORE_ATTACHMENTS)
        attached = (
            f"{name}.json" for name in (*core, *self.checks, *version2.FORMER_NAMES.values())
        )
        names = (TRACE, OUTPUT, TEXT_FILE, XML_FILE, *attached)
        is_dump = path.suffix == DUMP_SUFFIX and path.stem.isdecimal()
        is_named = is_dump or path.name.removesuffix(".gz") in names
        return is_named and path.is_file() and not path.is_symlink()
