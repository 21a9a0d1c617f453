"""One test fills the GPU, and the next passes."""

import torch


def test_all_shards_at_once():
    size = torch.cuda.mem_get_info()[1] // 8
    shards = [torch.empty(size, dtype=torch.uint8, device="cuda") for _ in range(20)]
    assert len(shards) == 20


def test_shape():
    assert torch.ones(8, device="cuda").cos().shape == (8,)
