"""Squares frames in CuPy, within a limit. Unless it is fixed, it keeps them all on the GPU."""

import sys

import cupy as cp

cp.get_default_memory_pool().set_limit(size=256 * 2**20)
powers = []
for _ in range(100):
    frame = cp.ones(2**21, cp.float32)
    power = frame * frame
    powers.append(float(power[0]) if sys.argv[1] == "fixed" else power)
print("frames", len(powers))
