"""Looks up prices in a compiled module, which is replayed as a CUDA graph if asked."""

import sys

import torch
from torch import nn


class Basket(nn.Module):
    def __init__(self):
        super().__init__()
        self.prices = nn.Parameter(torch.rand(40))

    @torch.compile(mode="reduce-overhead" if sys.argv[1] == "graphed" else None)
    def forward(self, items):
        chosen = self.prices.gather(0, items)
        return (chosen * 1.2).sum()


basket = Basket().cuda()
for last in (20, 30, 35, 39, 41 if sys.argv[1] == "index" else 38):
    total = basket(torch.arange(last - 8, last + 1, device="cuda"))
    total.backward()
    basket.zero_grad()
    print(f"total {total.item():.2f}")
