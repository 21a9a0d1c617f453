"""Trains a small transformer for 60 steps at each line of input, and prints the seconds."""

import sys
import time

import torch

layer = torch.nn.TransformerEncoderLayer(1024, 16, 4096, batch_first=True)
model = torch.nn.TransformerEncoder(layer, 4, enable_nested_tensor=False).cuda().bfloat16()
optimizer = torch.optim.AdamW(model.parameters())
batch = torch.randn(16, 512, 1024, device="cuda", dtype=torch.bfloat16)
for _ in sys.stdin:
    start = time.perf_counter()
    for _ in range(60):
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()
    torch.cuda.synchronize()
    print(time.perf_counter() - start, flush=True)
