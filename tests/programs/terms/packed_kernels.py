"""Launches kernels of a CuPy module, several of which reinterpret their arrays on purpose."""

import sys

import cupy as cp
import numpy as np

module = cp.RawModule(
    code=r"""
#include <cuda_fp16.h>
#include <cupy/complex.cuh>
typedef float sample;
struct Range { float low, high; };
extern "C" {
__global__ void twice(float4 *v, int n) { int i = threadIdx.x; if (i < n) v[i].x *= 2; }
__global__ void pairs(__half2 *v, unsigned n) {
  if (threadIdx.x < n) v[threadIdx.x] = __hadd2(v[threadIdx.x], v[threadIdx.x]);
}
__global__ void turn(complex<float> *z, float2 *same, complex<float> by) { z[threadIdx.x] *= by; }
__global__ void wipe(void *p, unsigned char *q, size_t n, bool really) {
  if (really && threadIdx.x < n) q[threadIdx.x] = 0;
}
__global__ void clamp(sample *__restrict__ v, const Range range, const int *skip) {
  v[threadIdx.x] = fminf(v[threadIdx.x], range.high);
}
__global__ void count(const sample *v, unsigned long long *total, sample limit) {
  if (v[threadIdx.x] > limit) atomicAdd(total, 1ull);
}
}"""
)
way = sys.argv[-1]
values, waves = cp.ones(128, cp.float32), cp.ones(32, cp.complex64)
bounds = np.array([(0, 1)], np.dtype([("low", "f4"), ("high", "f4")]))
module.get_function("twice")((1,), (32,), (values, 32))
module.get_function("pairs")((1,), (32,), (cp.ones(64, cp.float16), cp.int32(32)))
module.get_function("turn")((1,), (32,), (waves, waves, cp.complex64(1j)))
module.get_function("wipe")((1,), (32,), (values, values, 32, True))
module.get_function("clamp")((1,), (32,), (values, bounds, 0))
total = cp.zeros(2, cp.int32 if way == "total" else cp.int64)
limit = 1 if way == "limit" else cp.float32(0.5)
module.get_function("count")((1,), (32,), (values, total, limit))
print("finished", total.get().size)
