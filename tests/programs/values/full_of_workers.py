"""Starts a server that takes most of the GPU, and then needs half of that GPU itself."""

import multiprocessing

import torch


def serve(ready, share):
    cache = torch.empty(int(share * torch.cuda.mem_get_info()[0]), dtype=torch.uint8, device="cuda")
    ready.send(cache.numel())
    ready.recv()


if __name__ == "__main__":
    ours, theirs = multiprocessing.Pipe()
    server = multiprocessing.get_context("spawn").Process(target=serve, args=(theirs, 0.75))
    server.start()
    ours.recv()
    try:
        half = torch.cuda.mem_get_info()[1] // 2
        index = torch.empty(half, dtype=torch.uint8, device="cuda")
    finally:
        ours.send("stop")
        server.join()
