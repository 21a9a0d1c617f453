"""Runs a Triton kernel in two streams through one helper, and a compiled function after it."""

import sys

import torch
import triton
import triton.language as tl

mistake = "".join(sys.argv[1:])


@triton.jit
def shift_kernel(source, target, count, amount, block: tl.constexpr):
    at = tl.program_id(0) * block + tl.arange(0, block)
    tl.store(target + at, tl.load(source + at, mask=at < count) + amount, mask=at < count)


def shift(source, target):
    shift_kernel[(triton.cdiv(len(source), 512),)](source, target, len(source), 0.5, block=512)


@torch.compile
def squash(values):
    return values.tanh() * 2


raw = torch.ones(6000, device="cuda")
halves, twice = torch.empty(2, 6000, device="cuda"), torch.empty(6000, device="cuda")
squash(twice)
main, side = torch.cuda.current_stream(), torch.cuda.Stream()

side.wait_stream(main)
with torch.cuda.stream(side):
    shift(raw, halves[1])
shift(raw, halves[0])
if mistake != "early-stage":
    main.wait_stream(side)
shift(halves[1], twice)

side.wait_stream(main)
with torch.cuda.stream(side):
    squashed = squash(twice)
if mistake != "early-download":
    main.wait_stream(side)
print("values", len(squashed.cpu()))
