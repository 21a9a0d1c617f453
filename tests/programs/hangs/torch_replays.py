"""Correct: PyTorch captures a graph while earlier work is still running, and replays it."""

import torch

x = torch.ones(2048, 2048, device="cuda")
side = torch.cuda.Stream()
with torch.cuda.stream(side):
    for _ in range(20):
        y = x @ x
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    y = (x @ x).mean()
for _ in range(300):
    graph.replay()
print("mean", y.item())
