"""Blurs a plane with CuPy. With `height`, the kernel is told of one row too many."""

import sys

import cupy as cp

blur = cp.RawKernel(
    r"""
typedef double sample;
extern "C" __global__ void blur(const sample *plane, sample *blurred, int width, int height,
                                float keep) {
  int x = threadIdx.x, y = blockIdx.x;
  if (x >= width || y + 1 >= height) return;
  blurred[y * width + x] = keep * plane[y * width + x] + (1 - keep) * plane[(y + 1) * width + x];
}
""",
    "blur",
)
plane, blurred = cp.ones((45, 12)), cp.zeros((48, 12))
height = len(plane) + ("height" in sys.argv)
blur((height,), (32,), (plane, blurred, plane.shape[1], height, cp.float32(0.75)))
print(f"total {blurred.get().sum():.1f}")
