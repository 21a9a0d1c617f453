"""Takes statistics of activations in a side stream. The argument names a mistake, if any."""

import sys

import torch

mistake = sys.argv[-1]
side = torch.cuda.Stream()
weights = torch.randn(512, 512, device="cuda")
totals = []
for _ in range(4):
    activations = torch.tanh(weights * 2)
    if mistake != "no-wait":
        side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        totals.append(activations.sum())
    if mistake != "no-record":
        activations.record_stream(side)
    del activations
torch.cuda.synchronize()
print("totals", len(totals))
