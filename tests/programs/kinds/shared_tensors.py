"""Logs its memory, outlives a full GPU, and shares a tensor with a worker."""

import sys

import torch
import torch.multiprocessing as mp
import triton
import triton.language as tl


@triton.jit
def clear(data, count, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    tl.store(data + at, 0.0, at < count)


def add_one(shared):
    shared += 1
    torch.cuda.synchronize()


if __name__ == "__main__":
    counts = torch.empty(1000, device="cuda")
    spare = torch.empty(2048, device="cuda")
    del spare
    memory = torch.cuda.memory_allocated(), torch.cuda.max_memory_allocated()
    torch.cuda.memory_summary()
    try:
        torch.empty(1 << 40, device="cuda")
    except torch.OutOfMemoryError as error:
        memory += ("CUDA out of memory" in str(error),)
    clear[(1,)](counts, 1000 if sys.argv[1] == "fixed" else 1003, BLOCK=1024)
    torch.cuda.synchronize()
    worker = mp.get_context("spawn").Process(target=add_one, args=(counts,))
    worker.start()
    worker.join()
    print(*memory, counts.sum().item())
