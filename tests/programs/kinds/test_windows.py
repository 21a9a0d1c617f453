"""Tests of a Triton kernel that doubles a window of a tensor."""

import pytest
import torch
import triton
import triton.language as tl


@triton.jit
def double(data, start, length, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    tl.store(data + start + at, 2.0, at < length)


def apply(data, start, length):
    double[(1,)](data, start, length, BLOCK=128)
    return data[start].item()


@pytest.fixture(scope="module")
def data():
    return torch.zeros(301, device="cuda")


@pytest.mark.parametrize("start", [3, 101, 207, 5], ids=["front", "middle", "over", "again"])
def test_window(data, start):
    assert apply(data, start, 99) == 2


def test_tail(data):
    assert apply(data, 203, 97) == 2
