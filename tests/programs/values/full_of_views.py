"""Keeps the first samples of each recording. A slice keeps all of it, and that fills the GPU."""

import torch

size = torch.cuda.mem_get_info()[1] // 40
openings = []
for _ in range(50):
    recording = torch.empty(size, dtype=torch.uint8, device="cuda")
    openings.append(recording[:16])
print("kept", len(openings))
