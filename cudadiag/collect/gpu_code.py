"""Reads which GPU code a file holds."""

from functools import lru_cache

from cudadiag.collect.elf import UNREADABLE, mapped
from cudadiag.model.gpu import GpuCode, Target
from cudadiag.parse import fatbin


@lru_cache(maxsize=8)
def read_gpu_code(path: str) -> GpuCode:
    """All the targets in an executable, library, fat binary, cubin or PTX file."""
    targets: list[Target | None] = []
    try:
        with mapped(path) as data:
            alone = fatbin.cubin_target(data[:64]) or fatbin.ptx_target(data[:4096])
            targets = [alone] if alone else [entry.target for entry in fatbin.entries(data)]
    except UNREADABLE:
        pass
    return GpuCode(path, tuple(dict.fromkeys(target for target in targets if target)))
