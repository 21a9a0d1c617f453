"""Rank 1 skips the last all-reduce. Arguments: the backend, and what the ranks do afterwards."""

import os
import sys
import threading

import torch
import torch.distributed as dist

backend, afterwards = sys.argv[1:]
rank = int(os.environ["RANK"])
# NCCL lets two ranks share a GPU only if they seem to be on different hosts.
os.environ |= {"NCCL_HOSTID": f"host{rank}", "NCCL_SOCKET_IFNAME": "lo", "GLOO_SOCKET_IFNAME": "lo"}
dist.init_process_group(backend)
loss = torch.ones(1024, device="cuda")
for step in range(3):
    if rank == 0 or step < 2 or afterwards == "fixed":
        dist.all_reduce(loss)
    print(loss.sum().item())
if afterwards == "wait":
    threading.Event().wait()
if afterwards == "barrier":
    dist.barrier()
dist.destroy_process_group()
