"""Broadcasts a table and gathers it again, then looks up a row."""

import os
import sys

import torch
import torch.distributed as dist

os.environ.setdefault("NCCL_SOCKET_IFNAME", "lo")
dist.init_process_group("nccl", store=dist.HashStore(), rank=0, world_size=1)
table = torch.arange(12.0, device="cuda")
dist.broadcast(table, 0)
parts = [torch.empty_like(table)]
dist.all_gather(parts, table)
print(parts[0 if sys.argv[1] == "fixed" else 1].sum().item())
dist.destroy_process_group()
