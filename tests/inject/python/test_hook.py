"""The start-up hook in the program's Python, with made-up stand-ins for the frameworks."""

import sys

import pytest

from tests.support import errors_in

CUPY = "class cuda:\n    pooled = True\n    def set_allocator(a): cuda.pooled = a\n"
TORCH = """\
from . import cuda
class Tensor: pass
class _C: _cuda_cudaCachingAllocator_enable = cuda._enable
for action in cuda.queue: action()
"""
TORCH_CUDA = """\
enabled = True
queue = []
_lazy_call = queue.append
def get_allocator_backend(): return "native"
def _enable(value): globals().update(enabled=value)
class CUDAGraph:
    def capture_begin(self): assert enabled
"""
USES_CUDA = "import ctypes; ctypes.CDLL('libcuda.so.1').cuInit(0)\n"


@pytest.fixture
def python(standin, tmp_path):
    packages = tmp_path / "site-packages"
    (packages / "torch").mkdir(parents=True)
    (packages / "cupy.py").write_text(CUPY)
    (packages / "jax.py").touch()
    (packages / "torch" / "__init__.py").write_text(TORCH)
    (packages / "torch" / "cuda.py").write_text(TORCH_CUDA)
    (packages / "library.py").write_text(
        "import torch\ndef record(): torch.cuda.CUDAGraph().capture_begin()\n"
    )

    def run(code, *options, env=None):
        (tmp_path / "program.py").write_text(USES_CUDA + code)
        env = {"PYTHONPATH": str(packages)} | (env or {})
        done = standin.run(*options, sys.executable, "program.py", env=env, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip(), " ".join(done.report["gaps"])

    run.packages = packages
    return run


def test_pools_are_off_by_default(python):
    code = (
        "import cupy, jax, os, torch\nprint(cupy.cuda.pooled, torch.cuda.enabled,"
        " os.environ['XLA_PYTHON_CLIENT_ALLOCATOR'])"
    )
    assert python(code) == ("None False platform", "")


def test_a_pool_that_is_kept_is_a_gap(python):
    output, gaps = python("import torch\nprint(torch.cuda.enabled)", "--keep-pools")
    assert output == "True"
    assert "PyTorch's memory pool stayed on" in gaps


def test_a_fast_run_leaves_pools_on(python):
    assert (
        python("import cupy, torch\nprint(cupy.cuda.pooled, torch.cuda.enabled)", "--fast")[0]
        == "True True"
    )


def test_a_program_that_depends_on_its_pool_keeps_it(python):
    output, gaps = python(
        "import torch\nprint(torch.cuda.enabled or torch.cuda.memory_allocated())"
    )
    assert output == "True"
    assert "memory_allocated" in gaps


def test_a_librarys_capture_gets_the_pool_back(python):
    output, gaps = python("import library, torch\nprint(torch.cuda.enabled)\nlibrary.record()")
    assert output == "False"
    assert "graph was captured" in gaps


def test_the_users_own_setting_wins(python):
    name = "XLA_PYTHON_CLIENT_ALLOCATOR"
    assert python(f"import jax, os\nprint(os.environ['{name}'])", env={name: "bfc"})[0] == "bfc"


def test_the_users_sitecustomize_runs_and_the_path_is_theirs(python):
    (python.packages / "sitecustomize.py").write_text("answer = 42")
    code = (
        "import sitecustomize, sys\nprint(sitecustomize.answer, any('/cudadiag-' in p and"
        " p.endswith('python') for p in sys.path))"
    )
    assert python(code)[0] == "42 False"


def test_a_finding_names_its_pytest_test(standin, tmp_path):
    suite = "import ctypes, pytest\nd = ctypes.CDLL('libcuda.so.1')\n"
    suite += (
        "@pytest.mark.parametrize('bad', [0, 1])\ndef test_free(bad):\n    d.cuInit(0)\n    if"
        " bad:\n        d.cuMemFree_v2(512)\n"
    )
    (tmp_path / "test_it.py").write_text(suite)
    done = standin.run(
        "--fast",
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "test_it.py",
        cwd=tmp_path,
        env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
    )
    (found,) = errors_in(done.report)
    assert (found["tests"], found["location"]["line"]) == (["test_it.py::test_free[1]"], 7)
