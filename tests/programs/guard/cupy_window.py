"""A moving sum whose last windows run off the signal, unless there is an argument."""

import sys

import cupy

window_sums = cupy.RawKernel(
    r"""
extern "C" __global__ void window_sums(const float *signal, float *sums, int count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  for (int k = 0; k < 16; ++k) sums[i] += signal[i + k];
}""",
    "window_sums",
)
signal = cupy.ones(10_000, dtype=cupy.float32)
count = signal.size - 15 * (len(sys.argv) > 1)
sums = cupy.zeros(count, dtype=cupy.float32)
window_sums((40,), (256,), (signal, sums, cupy.int32(count)))
print("total", int(sums.sum()))
