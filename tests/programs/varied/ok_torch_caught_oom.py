import torch

for size in (1 << 45, 1 << 10):
    try:
        batch = torch.zeros(size, device="cuda")
        break
    except RuntimeError:
        continue
print(batch.sum().item())
