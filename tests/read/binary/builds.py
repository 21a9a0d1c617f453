"""How the files in binaries/ were built, with nvcc 13.0. Run this module to build them again."""

import subprocess
from pathlib import Path

BINARIES = Path(__file__).parent / "binaries"


def gencode(*pairs):
    return [f"-gencode=arch=compute_{arch},code={code}" for arch, code in pairs]


_BOTH_90 = ["-fatbin", "-arch=sm_90", "-Xfatbin=-compress-all"]
# Each file's nvcc flags, and the targets that they ask for.
BUILDS = {
    "zstd.fatbin": ([*_BOTH_90, "-lineinfo"], ["sm_90", "compute_90"]),
    "lz4.fatbin": ([*_BOTH_90, "--compress-mode=speed"], ["sm_90", "compute_90"]),
    "plain.fatbin": (["-fatbin", "-arch=sm_86", "--compress-mode=none"], ["sm_86", "compute_86"]),
    "specific.fatbin": (
        ["-fatbin", "-Xfatbin=-compress-all", *gencode(("90a", "[sm_90a,compute_90a]"))],
        ["sm_90a", "compute_90a"],
    ),
    "family.fatbin": (
        ["-fatbin", "-Xfatbin=-compress-all", *gencode(("100f", "[sm_100f,compute_100f]"))],
        ["sm_100f", "compute_100f"],
    ),
    "sm_80.cubin": (["-cubin", "-arch=sm_80"], ["sm_80"]),
    "sm_100a.cubin": (["-cubin", "-arch=sm_100a"], ["sm_100a"]),
    "compute_90.ptx": (["-ptx", "-arch=compute_90"], ["compute_90"]),
    "ampere_only_kernels.o": (["-c", *gencode((80, "sm_80"))], ["sm_80"]),
    "rdc.o": (["-dc", "-arch=sm_90"], ["sm_90", "compute_90"]),
    "lto.o": (["-dc", *gencode((90, "lto_90"))], ["lto_90"]),
}
# It holds ampere_only_kernels.o and rdc.o.
LIBRARY = "libmixed.a"


def build(name, folder):
    subprocess.run(
        ["nvcc", *BUILDS[name][0], "fill.cu", "-o", folder / name], cwd=BINARIES, check=True
    )
    return folder / name


if __name__ == "__main__":
    for each in BUILDS:
        build(each, BINARIES)
    subprocess.run(
        ["ar", "rcsD", LIBRARY, "ampere_only_kernels.o", "rdc.o"], cwd=BINARIES, check=True
    )
