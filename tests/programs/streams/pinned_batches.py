"""Fills one pinned tensor for each batch. With an argument, the program is correct."""

import sys

import torch

staging, batches = torch.empty(64, 256).pin_memory(), []
for number in range(3):
    staging.fill_(number)
    batches.append(staging.to("cuda", non_blocking=True))
    if len(sys.argv) > 1:
        torch.cuda.current_stream().synchronize()
print("sum", torch.stack(batches).sum().item())
