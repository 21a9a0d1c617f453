"""Filters one signal in two CuPy streams, and mixes the results in the first."""

import sys

import cupy

mistake = "".join(sys.argv[1:])
clip = cupy.RawKernel(
    r"""
extern "C" __global__ void clip(float *in, float *out, int count, float limit) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) out[i] = fminf(in[i], limit);
}""",
    "clip",
)
signal = cupy.arange(6000, dtype=cupy.float32)
bands = cupy.empty((2, 6000), cupy.float32)
low = cupy.cuda.Stream(non_blocking=True)
high = cupy.cuda.Stream(non_blocking=True)
cupy.cuda.runtime.deviceSynchronize()

with high:
    clip((24,), (256,), (signal, bands[1], cupy.int32(6000), cupy.float32(100)))
with low:
    cupy.sqrt(signal, out=bands[int(mistake == "same-band")])
    if mistake != "no-wait":
        low.wait_event(high.record())
    mixed = bands[0] + bands[1]
cupy.cuda.runtime.deviceSynchronize()
print("samples", mixed.size)
