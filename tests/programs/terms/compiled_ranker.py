"""Scores items with a compiled model."""

import sys

import torch


class Ranker(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.items = torch.nn.Embedding(500, 32)

    def forward(self, ids):
        return self.items(ids).tanh().sum(1)


ranker = torch.compile(Ranker().cuda())
ids = torch.arange(400, 501 if sys.argv[-1] == "past" else 500, device="cuda")
scores = ranker(ids)
print("finished", scores.sum().isfinite().item())
