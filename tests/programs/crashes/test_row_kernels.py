"""Row kernels, tested at several widths. ROWS=right makes them correct; ROWS=assert adds one."""

import os

import pytest
import torch
import triton
import triton.language as tl

MODE = os.environ.get("ROWS", "")


@triton.jit
def negate(values, n, MASKED: tl.constexpr, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = at < n if MASKED else at >= 0
    tl.store(values + at, -tl.load(values + at, inside), inside)


@pytest.mark.parametrize("width", [128, 120, 256, 250])
def test_negate(width):
    values = torch.ones(width, device="cuda")
    negate[(triton.cdiv(width, 128),)](values, width, MASKED=MODE == "right", BLOCK=128)
    torch.cuda.synchronize()


def test_lookup():
    table = torch.ones(8, 4, device="cuda")
    assert table[torch.tensor([8 if MODE == "assert" else 7], device="cuda")].sum().item() == 4
