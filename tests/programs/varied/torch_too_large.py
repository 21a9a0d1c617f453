import torch

weights = torch.ones(1024, device="cuda")
scores = torch.empty(1 << 20, 1 << 20, device="cuda")
print(scores.shape)
