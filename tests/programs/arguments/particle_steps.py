"""Moves particles with the kernels of a RawModule. The argument names a mistake to make.

With none it is correct, though it reads some arrays as other types, and passes Python ints.
"""

import sys

import cupy as cp

SOURCE = r"""
using real = PRECISION;
typedef unsigned long long count_t;

template <typename T>
__global__ void drift(T *positions, const T *speeds, T step, int count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) positions[i] += step * speeds[i];
}

extern "C" __global__ void __launch_bounds__(256)
damp(real *__restrict__ speeds, const int *order, real factor, count_t count) {
  count_t i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) speeds[order[i]] *= factor;
}

extern "C" __global__ void snapshot(const float4 *from, void *to, unsigned char *marks, int quads) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < quads) ((float4 *)to)[i] = from[i], marks[4 * i] = 1;
}
"""
mistake = "".join(sys.argv[1:])
module = cp.RawModule(
    code=SOURCE, options=("-DPRECISION=float",), name_expressions=["drift<float>", "drift<double>"]
)
drift = module.get_function("drift<double>" if mistake == "template" else "drift<float>")
damp, snapshot = module.get_function("damp"), module.get_function("snapshot")

count = 1000
positions = cp.zeros(count, cp.float32)
speeds = cp.ones(count, cp.float64 if mistake == "doubles" else cp.float32)
order = cp.arange(count, dtype=cp.int64 if mistake == "longs" else cp.int32)
factor, size = cp.float32(0.5), cp.int32(count) if mistake == "narrow" else count
for _ in range(3):
    drift((4,), (256,), (positions, speeds, cp.float32(0.25), count))
    last_two = (size, factor) if mistake == "swapped" else (factor, size)
    damp((4,), (256,), (speeds, order, *last_two))
saved, marks = cp.empty_like(positions), cp.zeros(count // 4, cp.int32)
snapshot((1,), (256,), (positions, saved, marks, count // 4))
print(f"moved {saved.get().sum():.1f}")
