import os

import torch

print(torch.ones(2, device="cuda").sum().item())
if os.fork() == 0:
    print(torch.ones(2, device="cuda").sum().item())
raise SystemExit(os.wait()[1] != 0)
