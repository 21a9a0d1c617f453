"""Three spawned ranks, of which the last has one batch fewer, and so reaches the barrier early."""

import os
import sys
import tempfile

import torch
import torch.distributed as dist


def train(rank, store, is_fixed):
    dist.init_process_group("gloo", init_method=f"file://{store}", rank=rank, world_size=3)
    everyone = dist.new_group()
    for _ in range(4 if rank < 2 or is_fixed else 3):
        dist.all_reduce(torch.ones(8, device="cuda"))
    dist.barrier(everyone)


if __name__ == "__main__":
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    with tempfile.TemporaryDirectory() as folder:
        torch.multiprocessing.spawn(train, (f"{folder}/store", bool(sys.argv[1:])), nprocs=3)
