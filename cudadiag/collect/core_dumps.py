"""Has the driver write light GPU core dumps, and reads them."""

import shutil
from dataclasses import replace
from pathlib import Path

from cudadiag.collect.binaries import UNREADABLE, mapped
from cudadiag.collect.sources import read_sources
from cudadiag.model.errors import InputError
from cudadiag.model.evidence import Evidence, Gap
from cudadiag.model.trace import Trap
from cudadiag.parse.elf import ELF_MAGIC

SUFFIX = ".gpucore"
KEPT_BYTES = 512 << 20
# With no memory in it, a dump holds only code and registers. Never add skip_abort: the program
# would carry on with wrong results.
_SKIPPED = (
    "nonrelocated_elf_images",
    "global_memory",
    "shared_memory",
    "local_memory",
    "constbank_memory",
)


def dump_variables(folder: Path) -> dict[str, str]:
    return {
        "CUDA_ENABLE_COREDUMP_ON_EXCEPTION": "1",
        "CUDA_COREDUMP_FILE": f"{folder}/%p{SUFFIX}",
        "CUDA_COREDUMP_GENERATION_FLAGS": ",".join(f"skip_{part}" for part in _SKIPPED),
    }


def _read(path: Path) -> Trap | None:
    from cudadiag.parse.core_dump import read_core_dump

    with mapped(str(path)) as data:
        return read_core_dump(data)


def collect_dumps(source: Path, recording: Path) -> tuple[list[Trap], list[Gap]]:
    """Reads a run's dumps, and moves as many as the limit allows into its recording."""
    traps, gaps, room = [], [], KEPT_BYTES
    for path in sorted(source.glob(f"*{SUFFIX}"), key=lambda path: path.stat().st_mtime):
        try:
            if trap := _read(path):
                traps.append(replace(trap, pid=int(path.stem)))
            room -= path.stat().st_size
            if room >= 0:
                shutil.move(path, recording)
        except UNREADABLE as error:
            text = (
                f"The GPU faulted in process {path.stem}, but its core dump is unreadable"
                f" ({error})."
            )
            gaps.append(
                Gap(
                    f"{text} Make room in the temporary folder, or run without --fast.",
                    blocking=True,
                )
            )
    return traps, gaps


def is_elf_file(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) == ELF_MAGIC


def read_dump_file(path: Path, root: Path) -> Evidence:
    """The evidence in a dump that the user brought."""
    from cudadiag.facts.traps import as_fault
    from cudadiag.parse.core_dump import is_core_dump

    with path.open("rb") as file:
        if not is_core_dump(file.read(20)):
            raise InputError(
                f"{path} is a binary, but not a GPU core dump; try `cudadiag inspect` or `cudadiag"
                " run`"
            )
    try:
        trap = _read(path)
    except UNREADABLE as error:
        raise InputError(
            f"the core dump {path} is damaged: {error}; copy or make it again"
        ) from error
    if trap is None:
        return Evidence(
            gaps=(Gap(f"{path} holds no GPU exception; cuda-gdb shows its state.", blocking=True),)
        )
    return Evidence(
        events=(as_fault(trap),),
        gaps=(
            Gap(
                "A core dump shows no allocations and no launch line; `cudadiag run --fast` adds"
                " them."
            ),
        ),
        sources=read_sources(
            {(frame.file, frame.line) for frame in trap.stack}, root, confined=True
        ),
    )
