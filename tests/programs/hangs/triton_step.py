"""A short row makes the loop's step 0."""

import sys

import torch
import triton
import triton.language as tl


@triton.jit
def bump(row, n, step, BLOCK: tl.constexpr):
    start = 0
    while start < n:
        at = start + tl.arange(0, BLOCK)
        tl.store(row + at, tl.load(row + at, mask=at < n) + 1, mask=at < n)
        start += step


for n in (4096, 2048, 1024 if sys.argv[1:] else 48):
    row = torch.zeros(n, device="cuda")
    bump[(1,)](row, n, n // 1024 * 128, BLOCK=128)
    row.add_(1)
torch.cuda.synchronize()
