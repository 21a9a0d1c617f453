import torch

model = torch.nn.Linear(32, 32).cuda()
x = torch.randn(8, 32, device="cuda")
assert torch.cuda.memory_allocated() > 0
with torch.no_grad():
    y = model(x)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = model(x)
graph.replay()
print(y.shape)
