"""Trains with PyTorch's sharded data parallelism, which gathers weights in streams of its own."""

import sys

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.fsdp import (
    CPUOffloadPolicy,
    FullyShardedDataParallel,
    MixedPrecision,
    fully_shard,
)
from torch.distributed.fsdp.wrap import ModuleWrapPolicy

torch.cuda.set_device(0)
dist.init_process_group("nccl", store=dist.HashStore(), rank=0, world_size=1)
model = nn.Sequential(
    *(nn.TransformerEncoderLayer(128, 4, 256, batch_first=True) for _ in range(3))
).cuda()
if sys.argv[1] == "wrapper":
    policy = ModuleWrapPolicy([nn.TransformerEncoderLayer])
    model = FullyShardedDataParallel(
        model, auto_wrap_policy=policy, mixed_precision=MixedPrecision(torch.bfloat16)
    )
else:
    options = {"offload_policy": CPUOffloadPolicy()} if sys.argv[1] == "offload" else {}
    for part in (*model, model):
        fully_shard(part, **options)
optimizer = torch.optim.Adam(model.parameters())
for _ in range(4):
    optimizer.zero_grad()
    loss = model(torch.randn(8, 32, 128, device="cuda")).float().square().mean()
    loss.backward()
    optimizer.step()
print("finished", loss.item() > 0)
dist.destroy_process_group()
