"""Which GPU code runs on which GPU."""

import re
from collections.abc import Iterable

from cudadiag.model.gpu import Target

# The first CUDA release that reads each PTX version.
_PTX_RELEASES = {
    (6, 0): 9000, (6, 1): 9010, (6, 2): 9020, (6, 3): 10000, (6, 4): 10010, (6, 5): 10020,
    (7, 0): 11000, (7, 1): 11010, (7, 2): 11020, (7, 3): 11030, (7, 4): 11040, (7, 5): 11050,
    (7, 6): 11060, (7, 7): 11070, (7, 8): 11080, (8, 0): 12000, (8, 1): 12010, (8, 2): 12020,
    (8, 3): 12030, (8, 4): 12040, (8, 5): 12050, (8, 6): 12070, (8, 7): 12080, (8, 8): 12090,
}  # fmt: skip
# The first CUDA release that builds for each architecture.
_FIRST_RELEASES = {
    70: 9000, 72: 9010, 75: 10000, 80: 11000, 86: 11010, 87: 11040, 88: 13000, 89: 11080,
    90: 11080, 100: 12080, 101: 12080, 103: 12090, 107: 13040, 110: 13000, 120: 12080,
    121: 12090,
}  # fmt: skip
# The release that dropped every architecture below each of these.
_DROPPED_BELOW = {30: 9000, 35: 11000, 50: 12000, 75: 13000}
# NVIDIA does not promise that other architectures' machine code runs on Jetson and DRIVE chips.
EMBEDDED = frozenset({32, 53, 62, 72, 87, 101, 110})
# sm_101 was renamed sm_110, and is no part of the sm_100 family.
_OWN_FAMILY = 101


def parse_arch(text: str) -> int | None:
    """90 for `sm_90`, `sm_90a`, `compute_90`, `90` or `9.0`."""
    form = r"(?:sm|compute)?_?([235-9]|1[0-9])\.?([0-9])[af]?"
    match = re.fullmatch(form, text.strip().lower())
    return int(match[1]) * 10 + int(match[2]) if match else None


def parse_release(text: str) -> int | None:
    """12040 for `12.4`."""
    match = re.fullmatch(r"([1-9][0-9]?)\.([0-9]{1,2})(?:\.[0-9]+)?", text.strip())
    return int(match[1]) * 1000 + int(match[2]) * 10 if match else None


def first_release(arch: int) -> int:
    """The first CUDA version that builds for the architecture; 0 if it is ancient or unknown."""
    return _FIRST_RELEASES.get(arch, 0)


def dropped_in(arch: int) -> int | None:
    """The first CUDA version that no longer builds for the architecture."""
    return next((release for limit, release in _DROPPED_BELOW.items() if arch < limit), None)


def release_for_ptx(version: tuple[int, int]) -> int:
    """The CUDA version, as in 13000, that a driver needs to read this PTX."""
    major, minor = version
    if major >= 9:
        return (major + 4) * 1000 + minor * 10
    return _PTX_RELEASES.get(version, 0 if major < 6 else 13000)


def release_name(version: int) -> str:
    return f"{version // 1000}.{version % 1000 // 10}"


def fits(target: Target, arch: int) -> bool:
    """Whether a GPU of this architecture can run the target, given a new enough driver."""
    if target.kind == "lto":
        return False
    if target.suffix == "a":
        return target.arch == arch
    if target.kind == "ptx" and not target.suffix:
        return target.arch <= arch
    if _OWN_FAMILY in (arch, target.arch):
        return target.arch == arch
    return target.arch // 10 == arch // 10 and target.arch <= arch


def is_too_new(target: Target, driver_version: int) -> bool:
    """Whether the target is PTX that this driver cannot read."""
    return bool(target.ptx_version and release_for_ptx(target.ptx_version) > driver_version > 0)


def describe(targets: Iterable[Target]) -> str:
    ordered = sorted(targets, key=lambda target: (target.kind != "sass", target.arch))
    names = (f"{t} (PTX)" if t.kind == "ptx" else str(t) for t in ordered)
    return ", ".join(dict.fromkeys(names))


def build_settings(arch: int) -> dict[str, str]:
    """The setting that adds this architecture, for each build system."""
    return {
        "nvcc": f"-gencode arch=compute_{arch},code=sm_{arch}",
        "CMake": f"-DCMAKE_CUDA_ARCHITECTURES={arch}",
        "PyTorch": f'TORCH_CUDA_ARCH_LIST="{arch // 10}.{arch % 10}"',
    }
