"""Parks each layer's input on the host in a side stream, and fetches it for the backward pass."""

import sys

import torch

side = torch.cuda.Stream()


def park(tensor):
    host = torch.empty(tensor.shape, dtype=tensor.dtype, pin_memory=True)
    if sys.argv[-1] != "no-wait":
        side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        host.copy_(tensor, non_blocking=True)
    tensor.record_stream(side)
    return host


def fetch(host):
    torch.cuda.current_stream().wait_stream(side)
    return host.to("cuda", non_blocking=True)


layers = torch.nn.Sequential(
    *(torch.nn.Sequential(torch.nn.Linear(256, 256), torch.nn.GELU()) for _ in range(3))
).cuda()
batch = torch.randn(512, 256, device="cuda")
torch.cuda.synchronize()
for _ in range(3):
    with torch.autograd.graph.saved_tensors_hooks(park, fetch):
        loss = layers(batch).sum()
    loss.backward()
print("finished", loss.isfinite().item())
