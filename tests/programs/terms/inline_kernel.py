"""Launches a kernel that PyTorch compiled at run time."""

import sys

import torch

SOURCE = """
__global__ void lookup(const float *table, const int *ids, float *out, int count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) out[i] = table[ids[i]];
}"""
lookup = torch.cuda._compile_kernel(SOURCE, "lookup")
table, out = torch.rand(100, device="cuda"), torch.empty(64, device="cuda")
ids = torch.arange(64, device="cuda", dtype=torch.int64 if sys.argv[-1] == "longs" else torch.int32)
lookup(grid=(1, 1, 1), block=(64, 1, 1), args=[table, ids, out, 64])
print("finished", out.sum().item() > 0)
