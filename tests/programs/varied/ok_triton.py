import torch
import triton
import triton.language as tl


@triton.jit
def negate(values, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(values + offsets, -tl.load(values + offsets, mask=offsets < n), mask=offsets < n)


x = torch.ones(1000, device="cuda")
negate[(4,)](x, 1000, BLOCK=256)
assert x.sum().item() == -1000
