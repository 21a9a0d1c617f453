"""A softmax over each row of a table, in Triton. With `rows`, one row too many is launched."""

import sys

import torch
import triton
import triton.language as tl


@triton.jit
def softmax_rows(scores, weights, row_stride, step, columns, heat, BLOCK: tl.constexpr):
    at = tl.program_id(0) * row_stride + tl.arange(0, BLOCK) * step
    inside = tl.arange(0, BLOCK) < columns
    raised = tl.exp(tl.load(scores + at, inside, -1e4).to(tl.float32) / heat)
    tl.store(weights + at, raised / tl.sum(raised), inside)


scores = torch.ones(37, 50, device="cuda", dtype=torch.float16)
weights = torch.zeros(64, 50, device="cuda")
rows = len(scores) + ("rows" in sys.argv)
softmax_rows[(rows,)](scores, weights, *scores.stride(), scores.shape[1], 0.5, BLOCK=64)
print(f"total {weights.sum().item():.1f}")
