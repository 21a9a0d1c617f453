"""Tests of a small language model. One prompt is longer than its table of positions."""

import pytest
import torch
from transformers import GPT2Config, GPT2Model


@pytest.mark.parametrize("length", [16, 70, 32])
def test_shape(length):
    model = GPT2Model(
        GPT2Config(vocab_size=300, n_positions=64, n_embd=32, n_layer=1, n_head=2)
    ).cuda()
    hidden = model(torch.randint(300, (2, length), device="cuda")).last_hidden_state
    assert hidden.cpu().shape == (2, length, 32)
