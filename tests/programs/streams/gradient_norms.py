"""Measures a gradient in a side stream. With an argument, the program is correct."""

import sys

import torch

model, side = torch.nn.Linear(128, 128).cuda(), torch.cuda.Stream()
loss = model(torch.randn(16, 128, device="cuda")).sum()
loss.backward()
if len(sys.argv) > 1:
    side.wait_stream(torch.cuda.current_stream())
with torch.cuda.stream(side):
    size = model.weight.grad.abs().sum()
torch.cuda.synchronize()
print("dimensions", size.dim())
