"""Hands a tensor's address to C code. With an argument, the program is correct."""

import ctypes
import sys

import torch

scores = torch.arange(256, dtype=torch.float32, device="cuda")
if len(sys.argv) > 1:
    scores = scores.cpu()
raw = ctypes.string_at(scores.data_ptr(), 16)
print("bytes", len(raw))
