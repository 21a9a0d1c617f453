"""Calls PyTorch's solvers, transforms and sparse products in two streams that share nothing."""

import torch


def tour():
    a = torch.randn(700, 700, device="cuda")
    square, batch = a @ a.T + torch.eye(700, device="cuda"), torch.randn(6, 90, 90, device="cuda")
    results = [
        torch.linalg.cholesky(square),
        torch.linalg.solve(square, a),
        torch.linalg.eigh(square)[0],
    ]
    results += [
        torch.linalg.svd(a)[1],
        torch.linalg.qr(batch)[0],
        torch.linalg.inv(batch),
        torch.linalg.det(batch),
    ]
    results += [
        torch.fft.rfft2(a).abs(),
        a.relu().to_sparse_csr() @ a,
        a.sort()[0],
        a.cumsum(1),
        a.round().unique(),
    ]
    results += [
        torch.linalg.lstsq(a, a).solution,
        torch.linalg.eigvals(batch[0]).abs(),
        torch.multinomial(a.abs(), 3),
    ]
    return sum(each.float().mean() for each in results)


totals = []
for stream in (torch.cuda.Stream(), torch.cuda.Stream()):
    with torch.cuda.stream(stream):
        totals.append(tour())
torch.cuda.synchronize()
print("finished", len(totals))
