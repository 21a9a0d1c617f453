"""Tests of two CuPy kernels, each of which is wrong at one size."""

import cupy as cp
import pytest

CODE = r"""
extern "C" __global__ void shift(const double *in, double *out, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = in[i + 1];
}
extern "C" __global__ void clear(int *out) { out[blockIdx.x * blockDim.x + threadIdx.x] = 0; }
"""


@pytest.mark.parametrize("spare", [1, 0, 2])
def test_shift(spare):
    source, out = cp.ones(200 + spare), cp.empty(200)
    cp.RawKernel(CODE, "shift")((2,), (128,), (source, out, cp.int32(200)))
    out.get()


@pytest.mark.parametrize("size", [256, 512, 300])
def test_clear(size):
    out = cp.empty(size, cp.int32)
    cp.RawKernel(CODE, "clear")((-(-size // 256),), (256,), (out,))
    out.get()
