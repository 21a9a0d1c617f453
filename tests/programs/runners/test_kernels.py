"""A pytest suite whose second parameter overflows, unless FIXED is set."""

import os

import cupy
import pytest

KERNEL = 'extern "C" __global__ void fill(int *out) { out[threadIdx.x] = 1; }'


@pytest.mark.parametrize(
    "size", [64, 64 if os.environ.get("FIXED") else 60], ids=["whole", "ragged"]
)
def test_fill(size):
    out = cupy.zeros(size, dtype=cupy.int32)
    cupy.RawKernel(KERNEL, "fill")((1,), (64,), (out,))
    assert int(out.sum()) == size


def test_afterwards():
    assert int(cupy.ones(4).sum()) == 4
