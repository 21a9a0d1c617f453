"""Filters blocks of a signal with CuPy, from two pinned buffers in two streams."""

import sys

import cupy as cp
import cupyx

streams = [cp.cuda.Stream(non_blocking=True) for _ in range(2)]
staging = [cupyx.empty_pinned((256, 1024), "float32") for _ in streams]
blocks = [cp.empty((256, 1024), "float32") for _ in streams]
weights = cp.random.rand(513, 64, dtype="float32")
cp.cuda.Device().synchronize()
peaks = []
for number in range(8):
    k = number % 2
    if sys.argv[-1] != "no-wait":
        streams[k].synchronize()
    staging[k][:] = number
    with streams[k]:
        blocks[k].set(staging[k], stream=streams[k])
        peaks.append((abs(cp.fft.rfft(blocks[k])) @ weights).sum(axis=1))
cp.cuda.Device().synchronize()
print("finished", len(peaks))
