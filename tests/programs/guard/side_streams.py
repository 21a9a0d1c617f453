"""Correct: tensors are freed while another stream still reads them, which record_stream allows."""

import torch

side = torch.cuda.Stream()
wrong = torch.zeros((), device="cuda")
for step in range(1500):
    data = torch.full((70_001,), float(step), device="cuda")
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        torch.cuda._sleep(200_000)
        wrong += (data != step).sum()
    data.record_stream(side)
    del data
    torch.full((70_001,), -1.0, device="cuda")
torch.cuda.synchronize()
print("wrong:", int(wrong))
