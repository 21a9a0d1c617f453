"""Builds features from shopping sessions. The argument names the step whose input is wrong."""

import sys

import torch
from torch import nn
from torch.nn import functional

wrong = sys.argv[1]


def given(step, right, mistaken):
    return torch.tensor(mistaken if step == wrong else right, device="cuda")


torch.manual_seed(0)
baskets = nn.EmbeddingBag(1200, 8, padding_idx=0).cuda()
items = given("bag", [[7, 1199, 0], [3, 0, 0]], [[7, 1199, 0], [3, 1234, 0]])
pooled = baskets(items)

prices = torch.rand(6, 45, device="cuda")
days = given("index", [0, -1, -45, 44], [0, -1, -46, 44])
latest = prices[:, days]

visits = torch.zeros(24, device="cuda")
hours = given("put", [9, 23, -24], [9, 24, -24])
visits[hours] = 1.0

scores = torch.rand(3, 17, device="cuda").log_softmax(1)
chosen = given("gather", [16, 0, 2], [16, -100, 2])
likelihood = scores.gather(1, chosen[:, None])

regions = given("one_hot", [0, 11, 4], [0, 11, 13])
flags = functional.one_hot(regions, num_classes=12)

shelves = torch.rand(1, 21, 2, 2, device="cuda", requires_grad=True)
kinds = given("loss", [[[20, -100], [0, 3]]], [[[20, 255], [0, 3]]])
loss = functional.cross_entropy(shelves, kinds)

(loss + pooled.sum()).backward()
parts = (pooled, latest, visits, likelihood, flags, shelves.grad)
print("features", sum(part.cpu().numel() for part in parts))
