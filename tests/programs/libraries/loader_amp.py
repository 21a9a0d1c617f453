"""Trains a convolutional and a recurrent net from a pinned loader, in mixed precision."""

import torch
from torch import nn

torch.backends.cudnn.benchmark = True
data = torch.utils.data.TensorDataset(torch.randn(256, 3, 32, 32), torch.randint(10, (256,)))
loader = torch.utils.data.DataLoader(data, 32, shuffle=True, pin_memory=True, num_workers=2)
front = nn.Sequential(
    nn.Conv2d(3, 32, 3), nn.BatchNorm2d(32), nn.ReLU(), nn.Conv2d(32, 32, 3, groups=4)
).cuda()
reader, head = nn.LSTM(32, 64, 3, bidirectional=True, dropout=0.1).cuda(), nn.Linear(128, 10).cuda()
optimizer = torch.optim.AdamW(nn.ModuleList([front, reader, head]).parameters(), fused=True)
scaler = torch.amp.GradScaler()
for _ in range(2):
    for images, labels in loader:
        images, labels = images.cuda(non_blocking=True), labels.cuda(non_blocking=True)
        with torch.autocast("cuda"):
            rows = front(images).mean(3).permute(2, 0, 1)
            loss = nn.functional.cross_entropy(head(reader(rows)[0][-1]), labels)
        optimizer.zero_grad()
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
print("finished", loss.isfinite().item())
