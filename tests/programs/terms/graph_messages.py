"""Passes messages along the edges of a graph, and scores the nodes."""

import sys

import torch

way = sys.argv[-1]
nodes = torch.randn(2708, 16, device="cuda", requires_grad=True)
edges = torch.randint(2708, (2, 5000), device="cuda")
if way in ("source", "target", "scatter"):
    edges[int(way != "source"), 4321] = 2708
messages = nodes.index_select(0, edges[0])
if way == "scatter":
    summed = torch.zeros_like(nodes).scatter_reduce(
        0, edges[1, :, None].expand(-1, 16), messages, "amax"
    )
else:
    summed = torch.zeros_like(nodes).index_add(0, edges[1], messages)
scores = summed.mean(1) if way == "logits" else summed.mean(1).sigmoid()
loss = torch.nn.functional.binary_cross_entropy(scores, torch.ones_like(scores))
loss.backward()
print("finished", loss.item() > 0)
