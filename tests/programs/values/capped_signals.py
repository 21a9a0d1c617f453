"""Filters signals within a budget of GPU memory. The argument names the way it goes over."""

import sys

import torch

MIB = 2**20
way = sys.argv[1]
torch.cuda.set_per_process_memory_fraction(512 * MIB / torch.cuda.mem_get_info()[1])


def signal(mebibytes):
    return torch.ones(mebibytes * MIB // 4, device="cuda")


if way == "history":
    torch.cuda.memory._record_memory_history(max_entries=1000, stacks="python")
level = torch.zeros(16, device="cuda")
for _ in range(40_000 if way == "late" else 10):
    level = level + 1

peaks = []
for _ in range(60):
    raw = signal(24)
    smooth = raw * 0.5
    peaks.append(smooth[:4] if way in ("grows", "late") else smooth[:4].clone())
del raw, smooth

torch.cuda.empty_cache()
scratch = signal(400)
del scratch
if way != "fragmented":
    torch.cuda.empty_cache()
window = torch.ones(MIB, device="cuda")
summary = signal(440)
del summary

try:
    pairs = torch.empty(20_000, 20_000, device="cuda")
except torch.OutOfMemoryError:
    if way == "huge":
        raise
if way == "history":
    actions = {entry["action"] for entry in torch.cuda.memory._snapshot()["device_traces"][0]}
    assert {"alloc", "oom"} <= actions
print("filtered", len(peaks))
