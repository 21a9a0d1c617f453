"""An MPI job in which rank 2 overflows, unless FIXED is set."""

import os

import cupy
from mpi4py import MPI

world = MPI.COMM_WORLD
size = 60 if world.rank == 2 and not os.environ.get("FIXED") else 64
out = cupy.zeros(size, dtype=cupy.int32)
fill = cupy.RawKernel('extern "C" __global__ void fill(int *out) { out[threadIdx.x] = 1; }', "fill")
world.Barrier()
try:
    fill((1,), (64,), (out,))
    total = int(out.get().sum())
except RuntimeError:
    world.Abort(1)
assert world.allreduce(total) == 64 * world.size
