"""What each mode costs on a real GPU.

It needs PyTorch, Triton, torchvision, transformers, CuPy, JAX, nvcc and nvidia-ml-py.
"""

from math import inf
from statistics import median

from tests.benchmarks.turns import Turns

FAST, GUARD, STALL = "--fast", "--guard", "--fast --stall=30"
STREAMS, KERNELS, NANS = (f"--tool={tool}check" for tool in ("stream", "kernel", "nan"))
# For each workload, the most that each way may take over the plain program.
GOALS = {
    "transformer": {
        FAST: 1.03, GUARD: 1.10, STALL: 1.05, STREAMS: 2.5, KERNELS: 1.15, NANS: 2.0,
        "detect_anomaly": inf,
    },
    "transformer_with_triton": {KERNELS: 1.15},
    "changing_shapes": {GUARD: 1.30},
    "resnet": {GUARD: 1.10},
    "large_resnet": {NANS: 1.4},
    "graph_decoding": {GUARD: 1.05},
    "graph_training": {GUARD: 1.05},
    "vision_training": {FAST: 1.03, GUARD: 1.05},
    "language_training": {FAST: 1.03, GUARD: 1.05},
    "generation": {FAST: 1.05, GUARD: 1.10, KERNELS: 1.30, "--guard with no replay": inf},
    "gpt2_generation": {FAST: 1.05, GUARD: 1.10},
    "masking": {FAST: 1.05, GUARD: 1.10},
    "stencil": {FAST: 1.05, GUARD: 1.15},
    "jax_training": {FAST: 1.05, GUARD: 1.15},
    "launches": {FAST: 1.15, GUARD: 1.20, STALL: 1.40},
    "threaded_launches": {FAST: 1.15, GUARD: 1.20},
}  # fmt: skip
# The most GPU memory is the plain program's times this, and 2 GiB.
MEMORY_FACTORS = {GUARD: 1.25, KERNELS: 1}
# Several copies of these would fill the GPU.
LARGE = ("resnet", "large_resnet", "changing_shapes")


def figures(workload, turns, goals):
    plain, usual = turns.seconds("plain"), turns.peak_gibibytes("plain")
    for way, most in goals.items():
        ratio = turns.ratio(way)
        whole = sum(turns.seconds(way)) / sum(plain)
        measured = f"{ratio:.3f} x ({whole:.3f} x in all; plain is {median(plain):.3f} s)"
        # kernelcheck's samples are few, and a median would leave them out.
        yield f"{way}, {workload}", measured, (whole if way == KERNELS else ratio) <= most
        if way in MEMORY_FACTORS:
            peak = turns.peak_gibibytes(way)
            is_met = 0 < peak <= MEMORY_FACTORS[way] * usual + 2
            yield f"its peak memory, {workload}", f"{peak:.2f} GiB, {usual:.2f} GiB", is_met


def measure(rounds=30):
    for workload, goals in GOALS.items():
        turns = Turns(workload, ["plain", *goals], copies=1 if workload in LARGE else 3)
        turns.warm_up()
        turns.take(rounds)
        yield from figures(workload, turns, goals)
        turns.end()
