"""Uploads into a new tensor in a side stream. With an argument, the program is correct."""

import sys

import torch

side, host = torch.cuda.Stream(), torch.ones(1 << 16).pin_memory()
scratch = torch.ones(1 << 16, device="cuda")
total = scratch.sum()
del scratch
incoming = torch.empty(1 << 16, device="cuda")
if len(sys.argv) > 1:
    side.wait_stream(torch.cuda.current_stream())
with torch.cuda.stream(side):
    incoming.copy_(host, non_blocking=True)
torch.cuda.synchronize()
print("elements", len(incoming))
