"""The hook's account of a pool that refuses, with made-up frameworks on the stand-in driver."""

import sys

import pytest

from tests.support import ROOT, errors_in

# Each block is a segment of its own, and the pool takes 64 MiB at most.
TORCH = """\
import ctypes, sys, types
driver = ctypes.CDLL("libcuda.so.1")
segments, observers, settings, handed_out = [], [], [(None, None)], 0
class OutOfMemoryError(RuntimeError): pass
class Tensor: pass
class _C:
    _dynamo = types.SimpleNamespace(eval_frame=types.SimpleNamespace(
        _FrameAction=types.SimpleNamespace(SKIP=1), _FrameExecStrategy=max,
        set_code_exec_strategy=lambda *_: None))
    _cuda_attach_out_of_memory_observer = observers.append
    def _cuda_record_memory_history(*setting): settings.append(setting)
    def _cuda_record_memory_history_legacy(): pass
    def _cuda_isHistoryEnabled(): return settings[-1][0] is not None
    def _cuda_memoryStats(device): return {"allocation": {"all": {"allocated": handed_out}}}
    def _cuda_getDeviceCount(): return 1
def empty(mebibytes):
    size, address, caller = mebibytes << 20, ctypes.c_uint64(), sys._getframe(1)
    if sum(each["total_size"] for each in segments) + size > 64 << 20:
        for observer in observers: observer(0, size, 64 << 20, 4 << 30)
        raise OutOfMemoryError(f"CUDA out of memory. Tried to allocate {mebibytes}.00 MiB.")
    frames = [{"name": "f", "filename": caller.f_code.co_filename, "line": caller.f_lineno}]
    block = {"size": size, "state": "active_allocated", "frames": frames * bool(settings[-1][1])}
    driver.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_uint64(size))
    segments.append({"device": 0, "address": address.value, "total_size": size, "blocks": [block]})
from . import cuda
driver.cuInit(0)
for action in cuda.queue: action()
"""
TORCH_CUDA = """\
import torch, types
queue = []
_lazy_call = queue.append
def get_allocator_backend(): return "native"
def get_device_properties(device): return types.SimpleNamespace(total_memory=8 << 30)
def memory_snapshot(): return torch.segments
class memory:
    def _record_memory_history(enabled, context="all", stacks="all"):
        torch._C._cuda_record_memory_history(enabled, context)
"""
CUPY = """\
import ctypes, itertools, weakref
ctypes.CDLL("libcuda.so.1").cuInit(0)
live, addresses = weakref.WeakSet(), itertools.count(1 << 40, 1 << 30)
class cuda:
    class Memory: pass
    class MemoryPointer: pass
    class memory:
        class PooledMemory: pass
        class OutOfMemoryError(MemoryError):
            def __init__(self, size): super().__init__(f"Out of memory allocating {size:,} bytes")
    class runtime:
        def memGetInfo(): return 4 << 30, 8 << 30
    class MemoryPool:
        def get_limit(self): return 64 << 20
        def used_bytes(self): return sum(each.size for each in live)
        def free_bytes(self): return 0
        def malloc(self, size):
            if self.used_bytes() + size > self.get_limit():
                raise cuda.memory.OutOfMemoryError(size)
            pointer = cuda.MemoryPointer()
            memory = pointer.mem = cuda.memory.PooledMemory()
            memory.ptr, memory.size, memory.device_id = next(addresses), size, 0
            live.add(memory)
            return pointer
    def get_device_id(): return 0
    def get_allocator(): return cuda.allocator
    def set_allocator(allocator): cuda.allocator = allocator
pool = cuda.MemoryPool()
cuda.set_allocator(pool.malloc)
def get_default_memory_pool(): return pool
def empty(mebibytes): return cuda.allocator(mebibytes << 20)
"""
STEADY = """\
import time, torch
def until(*setting):
    for _ in range(3000):
        if torch.settings[-1] == setting: return time.sleep(0.2)
        torch.handed_out += 2_000 * (setting[1] is None)
        time.sleep(0.01)
    raise SystemExit(f"the history never got to {setting}")
"""


@pytest.fixture
def python(standin, tmp_path):
    packages = tmp_path / "site-packages"
    (packages / "torch").mkdir(parents=True)
    (packages / "torch" / "__init__.py").write_text(TORCH)
    (packages / "torch" / "cuda.py").write_text(TORCH_CUDA)
    (packages / "cupy.py").write_text(CUPY)

    def run(code, *options):
        (tmp_path / "program.py").write_text(code)
        env = {"PYTHONPATH": f"{packages}:{ROOT}"}
        done = standin.run(*options, sys.executable, "program.py", env=env, cwd=tmp_path)
        assert [gap for gap in done.report["gaps"] if "could not" in gap] == []
        labels = (label for found in errors_in(done.report) for label in found["labels"])
        lines = code.splitlines()
        done.sites = [
            (lines[label["line"] - 1].strip(), label["text"])
            for label in labels
            if label["role"] == "allocation"
        ]
        return done

    return run


@pytest.mark.parametrize("option", ["--fast", "--keep-pools"])
@pytest.mark.parametrize("framework", ["torch", "cupy"])
def test_the_lines_of_the_live_blocks_are_named(python, framework, option):
    code = f"from {framework} import empty\nkept = [empty(10)]\n"
    done = python(code + "while True:\n    kept.append(empty(8))", option)
    assert done.sites == [
        ("kept.append(empty(8))", "holds 48 MiB in 6 buffers"),
        ("kept = [empty(10)]", "holds 10 MiB in 1 buffer"),
    ]
    assert "only 6 MiB was left under the program's own cap of 64 MiB" in done.stderr.replace(
        "\n ", ""
    )


@pytest.mark.parametrize("framework", ["torch", "cupy"])
def test_a_refusal_that_is_caught_is_no_finding(python, framework):
    code = f"from {framework} import empty\ntry: empty(99)\nexcept Exception: print('went on')"
    done = python(code, "--fast")
    assert (done.returncode, done.stdout, done.report["diagnostics"]) == (0, "went on\n", [])


def test_a_caught_refusal_does_not_speak_for_another_librarys(python):
    code = "import torch\ntorch.empty(60)\ntry: torch.empty(9)\nexcept Exception: pass\n"
    done = python(code + "raise SystemExit('CUDA error: out of memory')", "--fast")
    assert ([found["cause"] for found in errors_in(done.report)], done.sites) == (
        ["out-of-memory"],
        [],
    )


@pytest.mark.parametrize("enabled", ["state", None], ids=["with no stacks", "off"])
def test_the_history_pauses_while_the_pool_is_steady_and_misses_no_growth(python, enabled):
    steps = f"until({enabled!r}, None)\ntorch.empty(30)\n"
    steps += "until('state', 'state')\ntorch.empty(20)\ntorch.empty(19)"
    assert python(STEADY + steps, "--fast").sites == [
        ("torch.empty(30)", "holds 30 MiB in 1 buffer"),
        ("torch.empty(20)", "holds 20 MiB in 1 buffer"),
    ]


def test_the_history_stops_taking_stacks_before_it_is_turned_off(python):
    done = python(STEADY + "until(None, None)\nprint(torch.settings[1:])", "--fast")
    assert done.stdout == "[('state', 'state'), ('state', None), (None, None)]\n"


def test_the_programs_own_history_is_left_to_it(python):
    steps = """\
until(None, None)
print(torch._C._cuda_isHistoryEnabled())
torch.cuda.memory._record_memory_history("all")
torch.empty(1), time.sleep(0.3)
print(torch._C._cuda_isHistoryEnabled(), torch.settings[-2:])
"""
    assert python(STEADY + steps, "--fast").stdout == "False\nTrue [(None, None), ('all', 'all')]\n"


def test_cupys_allocator_still_seems_to_be_the_one_that_was_set(python):
    code = "import cupy\nown = cupy.cuda.MemoryPool()\ncupy.cuda.set_allocator(own.malloc)\n"
    code += "print(cupy.cuda.get_allocator() == own.malloc)\nheld = cupy.empty(60)\ncupy.empty(9)"
    done = python(code, "--fast")
    assert (done.stdout, [line for line, _ in done.sites]) == (
        "True\n",
        ["held = cupy.empty(60)"],
    )


def test_cupys_marks_pause_while_the_pool_is_steady_and_go_on_when_it_grows(python):
    code = """\
import ctypes, cupy, time
def until(is_paused):
    while (cupy.cuda.allocator == cupy.pool.malloc) != is_paused:
        time.sleep(0.001)
for _ in range(20_000): cupy.empty(0)
until(True)
ctypes.CDLL("libcuda.so.1").cuMemAlloc_v2(ctypes.byref(ctypes.c_uint64()), ctypes.c_uint64(8))
until(False)
held = cupy.empty(60)
cupy.empty(9)"""
    assert python(code, "--fast", "--timeout=20").sites[0] == (
        "held = cupy.empty(60)",
        "holds 60 MiB in 1 buffer",
    )
