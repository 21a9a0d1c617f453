"""Looks for a size that fits, and then fills the GPU in the way that the argument names, if any."""

import sys

import torch

way, share = sys.argv[-1], torch.cuda.mem_get_info()[1] // 128
torch.set_default_device("cuda")
rows = 1024
while True:
    try:
        torch.empty(rows, share, dtype=torch.uint8)
        break
    except torch.OutOfMemoryError:
        rows //= 2
torch.cuda.empty_cache()
if way == "weights":
    layers = [torch.nn.Linear(1024, share // 4096) for _ in range(200)]
elif way == "history":
    history = torch.empty(0, dtype=torch.uint8)
    for _ in range(200):
        history = torch.empty(len(history) + share, dtype=torch.uint8)
elif way == "kept":
    results = [torch.empty(share, dtype=torch.uint8) for _ in range(200)]
print("rows", rows)
