"""Each program waits for its turn, but the counter starts past the first one's."""

import sys

import torch
import triton
import triton.language as tl


@triton.jit
def in_turn(turn, out):
    me = tl.program_id(0)
    while tl.atomic_add(turn, 0) != me:
        pass
    tl.store(out + me, me)
    tl.atomic_add(turn, 1)


out = torch.zeros(4, device="cuda")
turn = torch.full((1,), 0 if sys.argv[1:] else 7, device="cuda", dtype=torch.int32)
in_turn[(4,)](turn, out)
print((out * 2).sum().item())
