"""PyTorch's real pool, streams and dispatcher, on a made-up runtime. Its asserts are made up."""

from dataclasses import replace

import pytest

from tests import cases
from tests.support import errors_in

# These need a kernel's results, a GPU that two processes share, or a captured graph's edges.
NEED_A_GPU = ("transformed_lookups", "full_of_workers", "dependent_gate_graph_late_wait")
CASES = {
    case.name: case
    for case in cases.CASES
    if case.group in ("values", "streams") and "import torch" in case.source
    if case.name not in NEED_A_GPU
}
# A word in the name of the kernel that fails, how many such pass first, and its condition.
ASSERTS = {
    "chat_token_embedding": ("indexSelect", 1, "srcIndex < srcSelectDimSize"),
    "session_features_bag": ("EmbeddingBag", 0, "0 <= input_idx && input_idx < numRows"),
    "session_features_index": ("index_kernel", 0, "index out of bounds"),
    "session_features_put": ("index_put_kernel", 0, "index out of bounds"),
    "session_features_gather": ("scatter_gather", 0, "idx_dim >= 0 && idx_dim < index_size"),
    "session_features_one_hot": ("scatter_gather", 1, "idx_dim >= 0 && idx_dim < index_size"),
    "session_features_loss": ("nll_loss2d", 0, "t >= 0 && t < n_classes"),
}


def failing(kernel="", skips=0, condition=""):
    names = ("STANDIN_ASSERTS_IN", "STANDIN_SKIPS", "STANDIN_CONDITION")
    return dict(zip(names, (kernel, str(skips), condition), strict=True)) if kernel else {}


@pytest.mark.parametrize("name", CASES)
def test_a_case(cuda_pytorch, tmp_path, name):
    done = cuda_pytorch.run_case(CASES[name], tmp_path, env=failing(*ASSERTS.get(name, ())))
    case = CASES[name]
    if name == "full_of_views":  # the made-up sanitizer logs nothing, so only the output tells
        case = replace(case, answer=case.answer | {"confidence": "likely"})
    case.check(done.report)


MADE_UP_OVERRUN = """\
========= Invalid __global__ read of size 2 bytes
=========     at softmax_rows+0x10 in row_softmax.py:14
=========     by thread (0,0,0) in block (37,0,0)
=========     Access to 0x200000000e74 is out of bounds
=========     Saved host backtrace up to driver entry point at kernel launch time
=========         Host Frame: <module> in row_softmax.py:21
========= 
"""  # noqa: W291


def test_tritons_arguments_are_named(cuda_pytorch, tmp_path):
    (case,) = (case for case in cases.CASES if case.name == "row_softmax_rows")
    (tmp_path / "log").write_text(MADE_UP_OVERRUN)
    case.check(cuda_pytorch.run_case(case, tmp_path, env={"STANDIN_LOG": "log"}).report)


LOOKUP = """\
import torch
from torch.utils.checkpoint import checkpoint
table, ids = torch.nn.Embedding(10, 4).cuda(), torch.tensor([3, 12]).cuda()
def look_up(ids):
    return table(ids)
{}.sum().item()
"""


@pytest.mark.parametrize(
    ("call", "line"),
    [
        ("checkpoint(look_up, ids, use_reentrant=False)", 5),
        ("checkpoint(table, ids, use_reentrant=False)", 6),
        ("torch.compile(look_up, backend='aot_eager')(ids)", 6),
    ],
)
def test_only_compiled_code_loses_its_lines(cuda_pytorch, tmp_path, call, line):
    (tmp_path / "app.py").write_text(LOOKUP.format(call))
    env = failing("indexSelect", 0, "srcIndex < srcSelectDimSize")
    done = cuda_pytorch.run(cuda_pytorch.python, "app.py", cwd=tmp_path, env=env)
    (found,) = errors_in(done.report)
    assert found["location"]["line"] == line
    assert found["location"] not in [each["location"] for each in found["consequences"]]


STATISTICS = """\
import torch
kept = torch.empty(1 << 20, device="cuda")
torch.empty(1 << 21, device="cuda")
for module in (torch.cuda, torch.accelerator):
    if hasattr(module, "memory_allocated"):
        peak = module.max_memory_allocated()
        module.reset_peak_memory_stats()
        torch.empty(1 << 21, device="cuda")
        print(module.memory_allocated() >> 20, peak >> 20)
"""


def test_every_interface_counts_the_memory_with_the_pool_off(cuda_pytorch, tmp_path):
    done = cuda_pytorch.run(cuda_pytorch.python, "-c", STATISTICS, cwd=tmp_path)
    assert (done.returncode, set(done.stdout.splitlines())) == (0, {"4 12"})


STEADY_POOL = """\
import time, torch
from inspect import unwrap
is_recording = unwrap(torch._C._cuda_isHistoryEnabled)
kept = torch.empty(8, device="cuda")
while is_recording():
    torch.empty(8, device="cuda")
more = torch.empty(8 << 20, device="cuda")
while not is_recording():
    time.sleep(0.01)
torch.cuda.memory._record_memory_history()
"""


def test_pytorch_prints_nothing_as_its_history_is_turned_off_and_on(cuda_pytorch):
    done = cuda_pytorch.run("--fast", "--timeout=60", cuda_pytorch.python, "-c", STEADY_POOL)
    assert done.returncode == 0
    assert "[W" not in done.stderr
