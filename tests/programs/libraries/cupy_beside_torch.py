"""Hands a PyTorch tensor to CuPy, which works on it in a stream of its own."""

import sys

import cupy as cp
import torch

features = torch.empty(512, 512, device="cuda")
view, stream = cp.from_dlpack(features), cp.cuda.Stream(non_blocking=True)
with stream:
    view @ view
stream.synchronize()
features.normal_()
if sys.argv[-1] != "no-wait":
    torch.cuda.current_stream().synchronize()
with stream:
    gram = view @ view
stream.synchronize()
print("finished", gram.shape)
