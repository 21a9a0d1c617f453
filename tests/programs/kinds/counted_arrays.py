"""Shifts an array in CuPy, logs the pool's size, and replays the work as a graph."""

import multiprocessing
import sys

import cupy as cp

shift = cp.RawKernel(
    'extern "C" __global__ void shift(float *x, int by) { x[threadIdx.x + by] = 1; }', "shift"
)
pool = cp.get_default_memory_pool()
values = cp.zeros(100, cp.float32)
shift((1,), (100,), (values, cp.int32(sys.argv[1] != "fixed")))
print("held", pool.used_bytes(), multiprocessing.cpu_count() > 0, float(values[1]))
with cp.cuda.Stream(non_blocking=True) as stream:
    stream.begin_capture()
    result = values * 2 + 1
    graph = stream.end_capture()
    graph.launch()
    print("sum", float(result.sum()))
try:
    cp.empty(1 << 40, cp.float32)
except cp.cuda.memory.OutOfMemoryError:
    print("too large")
