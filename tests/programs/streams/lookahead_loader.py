"""Trains while the next batch is uploaded. The argument names a mistake, if any."""

import sys

import torch

mistake = sys.argv[-1]


class Lookahead:
    def __init__(self, batches):
        self.batches, self.stream = iter(batches), torch.cuda.Stream()
        self.preload()

    def preload(self):
        batch = next(self.batches, None)
        with torch.cuda.stream(self.stream):
            self.ready = None if batch is None else batch.cuda(non_blocking=True)

    def take(self):
        torch.cuda.current_stream().wait_stream(self.stream)
        batch = self.ready
        if batch is not None and mistake != "no-record":
            batch.record_stream(torch.cuda.current_stream())
        self.preload()
        return batch


model = torch.nn.Linear(256, 10).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
loader, steps = Lookahead([torch.randn(64, 256).pin_memory() for _ in range(6)]), 0
while (inputs := loader.take()) is not None:
    optimizer.zero_grad()
    loss = model(inputs).square().mean()
    loss.backward()
    optimizer.step()
    steps += 1
torch.cuda.synchronize()
print("steps", steps)
