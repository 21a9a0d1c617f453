"""Correct: half-precision products and attention, whose kernels use tensor maps."""

import torch
from torch.nn.functional import scaled_dot_product_attention

for rows, depth in ((512, 512), (1000, 264), (72, 2048)):
    left = torch.randn(rows, depth, device="cuda", dtype=torch.bfloat16)
    (left @ left.T).sum().item()
    torch.bmm(left.view(2, -1, depth), left.view(2, -1, depth).mT).sum().item()
heads = torch.randn(2, 4, 200, 64, device="cuda", dtype=torch.bfloat16, requires_grad=True)
scaled_dot_product_attention(heads, heads, heads, is_causal=True).sum().backward()
images = torch.randn(4, 64, 30, 30, device="cuda", dtype=torch.half)
layer = torch.nn.Conv2d(64, 64, 3).cuda().half().to(memory_format=torch.channels_last)
layer(images).sum().backward()
print("done")
