"""Runs two towers of a model in streams of their own, forwards and backwards."""

import sys

import torch
from torch import nn

towers = [
    nn.Sequential(nn.Conv2d(8, 16, 3), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten()).cuda()
    for _ in range(2)
]
optimizer = torch.optim.SGD(nn.ModuleList(towers).parameters(), 0.01, momentum=0.9)
streams, main = [torch.cuda.Stream() for _ in towers], torch.cuda.current_stream()
for _ in range(4):
    images, codes = torch.randn(16, 8, 32, 32, device="cuda"), []
    for tower, stream in zip(towers, streams, strict=True):
        stream.wait_stream(main)
        with torch.cuda.stream(stream):
            codes.append(tower(images))
    for stream in streams[: 1 if sys.argv[-1] == "one-wait" else 2]:
        main.wait_stream(stream)
    loss = (codes[0] * codes[1]).sum()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
print("finished", loss.isfinite().item())
