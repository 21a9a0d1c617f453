"""Does one lookup in each of PyTorch's ways of running code. All are correct, and must agree."""

import torch
from torch.nn import functional


def look_up(table, ids):
    rows = functional.embedding(ids, table)
    return rows.gather(1, ids[:, None] % 4) + table[ids - 10, :1]


@torch.compile
def compiled(table, ids):
    first = look_up(table, ids)
    torch._dynamo.graph_break()
    return torch.maximum(first, look_up(table, ids))


class Tagged(torch.Tensor):
    pass


def replayed(table, ids):
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = look_up(table, ids)
    graph.replay()
    return result.clone()


torch.manual_seed(0)
table, ids = torch.rand(10, 4), torch.tensor([9, 0, 3])
wanted = look_up(table, ids)
table, ids = table.cuda(), ids.cuda()
results = [
    look_up(table, ids),
    look_up(table.as_subclass(Tagged), ids),
    torch.vmap(look_up, (None, 0))(table, ids[None])[0],
    torch.jit.trace(look_up, (table, ids))(table, ids),
    compiled(table, ids),
    replayed(table, ids),
]
print("agree:", sum(torch.allclose(result.cpu(), wanted) for result in results))
