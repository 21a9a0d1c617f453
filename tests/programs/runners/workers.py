"""A torchrun job in which rank 1 looks up an id that is too large, unless FIXED is set."""

import os

import torch
import torch.distributed as distributed

distributed.init_process_group("gloo")
table = torch.nn.Embedding(10, 4).cuda()
largest = 10 if distributed.get_rank() == 1 and not os.environ.get("FIXED") else 9
distributed.barrier()
total = table(torch.tensor([largest], device="cuda")).sum().detach().cpu()
distributed.all_reduce(total)
distributed.destroy_process_group()
