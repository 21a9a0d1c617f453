"""Pins and uploads the next batch before it trains on this one. The GPU is always ahead."""

import sys
import time

import torch

side, model = torch.cuda.Stream(), torch.nn.Linear(256, 4).cuda()


def upload():
    time.sleep(0.02)
    with torch.cuda.stream(side):
        return torch.randn(64, 256).pin_memory().cuda(non_blocking=True)


upcoming, losses = upload(), []
for _ in range(6):
    if sys.argv[-1] != "no-wait":
        torch.cuda.current_stream().wait_stream(side)
    batch = upcoming
    batch.record_stream(torch.cuda.current_stream())
    upcoming = upload()
    losses.append(model(batch).sum())
print("finished", len(losses))
