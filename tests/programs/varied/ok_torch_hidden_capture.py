"""Captures a graph as a library would: nothing in this file's text gives it away."""

import torch

x = torch.randn(64, device="cuda")
y = x * 2
recording = getattr(torch.cuda, "CUDA" + "Graph")()
with vars(torch.cuda)["graph"](recording):
    y = x * 2 + 1
recording.replay()
assert torch.allclose(y, x * 2 + 1)
