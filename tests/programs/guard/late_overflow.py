"""Trains a small transformer for STEPS steps (the first argument), then reads one row too far."""

import sys
import time

import torch
import triton
import triton.language as tl


@triton.jit
def gather_rows(table, rows, out, WIDTH: tl.constexpr):
    row = tl.load(rows + tl.program_id(0))
    values = tl.load(table + row * WIDTH + tl.arange(0, WIDTH))
    tl.store(out + tl.program_id(0) * WIDTH + tl.arange(0, WIDTH), values)


layer = torch.nn.TransformerEncoderLayer(1024, 16, 4096, batch_first=True)
model = torch.nn.TransformerEncoder(layer, 4, enable_nested_tensor=False).cuda().bfloat16()
optimizer = torch.optim.AdamW(model.parameters())
batch = torch.randn(16, 512, 1024, device="cuda", dtype=torch.bfloat16)
start = time.perf_counter()
for _ in range(int(sys.argv[1])):
    optimizer.zero_grad()
    model(batch).square().mean().backward()
    optimizer.step()
torch.cuda.synchronize()
print(f"trained in {time.perf_counter() - start:.2f} s", flush=True)

table = torch.ones(1000, 128, device="cuda")
rows = torch.tensor([1, 2, 3, 1000], device="cuda")
out = torch.empty(4, 128, device="cuda")
gather_rows[(4,)](table, rows, out, WIDTH=128)
print(out.sum().item())
