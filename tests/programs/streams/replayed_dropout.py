"""Replays a captured step that draws random numbers. The argument names a mistake, if any."""

import sys

import torch

model = torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.Dropout(0.5)).cuda()
static_input, side = torch.randn(32, 64, device="cuda"), torch.cuda.Stream()
side.wait_stream(torch.cuda.current_stream())
with torch.cuda.stream(side), torch.no_grad():
    model(static_input)
torch.cuda.current_stream().wait_stream(side)
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph), torch.no_grad():
    static_output = model(static_input)
totals = []
for _ in range(3):
    graph.replay()
    if sys.argv[-1] != "no-wait":
        side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        totals.append(static_output.sum())
    torch.cuda.current_stream().wait_stream(side)
torch.cuda.synchronize()
print("replays", len(totals))
