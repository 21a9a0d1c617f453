"""Trains a net whose parts were captured with make_graphed_callables."""

import torch

first, second = (
    torch.nn.Linear(64, 64).cuda(),
    torch.nn.Sequential(torch.nn.Dropout(), torch.nn.Linear(64, 8)).cuda(),
)
optimizer = torch.optim.SGD([*first.parameters(), *second.parameters()], 0.01)
samples = (
    (torch.randn(32, 64, device="cuda"),),
    (torch.randn(32, 64, device="cuda", requires_grad=True),),
)
first, second = torch.cuda.make_graphed_callables((first, second), samples)
for _ in range(5):
    optimizer.zero_grad()
    loss = second(first(torch.randn(32, 64).pin_memory().cuda(non_blocking=True))).square().mean()
    loss.backward()
    optimizer.step()
print("finished", loss.item() > 0)
