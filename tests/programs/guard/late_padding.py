"""After many steps, writes one element too many, into the bytes that alignment leaves over."""

import sys

import torch
import triton
import triton.language as tl


@triton.jit
def number(target, last, BLOCK: tl.constexpr):
    offsets = tl.arange(0, BLOCK)
    tl.store(target + offsets, offsets, mask=offsets <= last)


weights = torch.randn(64, 64, device="cuda")
for _ in range(20_000):
    weights = torch.tanh(weights)
positions = torch.empty(101, dtype=torch.int32, device="cuda")
number[(1,)](positions, len(positions) - (len(sys.argv) > 1), BLOCK=128)
print("last", int(positions[-1]))
