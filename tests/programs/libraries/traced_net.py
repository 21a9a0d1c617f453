"""Traces and freezes a small net, and runs it in a side stream."""

import torch
from torch import nn

net = nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU()).cuda().eval()
images, side = torch.randn(4, 3, 16, 16, device="cuda"), torch.cuda.Stream()
traced = torch.jit.freeze(torch.jit.trace(net, images))
side.wait_stream(torch.cuda.current_stream())
with torch.cuda.stream(side), torch.no_grad():
    outputs = [traced(images) * 2 - 1 for _ in range(4)]
torch.cuda.current_stream().wait_stream(side)
print("finished", torch.allclose(outputs[-1], net(images) * 2 - 1, atol=1e-2))
