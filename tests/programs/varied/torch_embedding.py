import torch


def encode(table, ids):
    return table(ids).mean(dim=1)


vectors = encode(torch.nn.Embedding(100, 16).cuda(), torch.tensor([[1, 5, 100]], device="cuda"))
print(vectors.sum().item())
