"""Real GPU core dumps. The expected lines are those that cuda-gdb gives for the error PC."""

import contextlib
import re
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cudadiag.host.toolkit import find_program
from cudadiag.model.errors import InputError
from cudadiag.pipeline.analysis import analyze_paths
from cudadiag.read.dump.tables import read_core_dump
from tests.fuzzing import SEEDED, damaged, overwrites
from tests.support import analyze, cudadiag, sample

DUMPS = [
    ("constant_as_pointer", "host-pointer-on-device", "possible", "shade", 8),
    ("deep_recursion", "stack-overflow", "confirmed", "descend", 6),
    ("failed_assert", "device-assert", "confirmed", "lookup", 4),
    ("no_dynamic_shared", "unclassified", "possible", "reverse", 5),
    ("vector_load", "misaligned-access", "confirmed", "sum4", 4),
]
DUMP = sample("deep_recursion.gpucore")


@pytest.mark.parametrize(("name", "cause", "confidence", "kernel", "line"), DUMPS)
def test_a_dump_names_the_kernel_and_the_line_with_no_debugger(
    tmp_path, name, cause, confidence, kernel, line
):
    (tmp_path / "core").write_bytes(sample(f"{name}.gpucore"))
    (found,) = analyze(tmp_path / "core", env={"PATH": ""})["diagnostics"]
    assert (found["cause"], found["confidence"], found["kernel"]) == (cause, confidence, kernel)
    assert found["location"] == {"file": f"/src/a/{name}.cu", "line": line}


def test_a_kernel_that_has_ended_is_not_taken_for_one_that_still_runs():
    """The dump's only grid is that of `spin`, in another stream."""
    trap = read_core_dump(sample("endings.gpucore"))
    assert (trap.launch, [(f.function.split("(")[0], f.line) for f in trap.stack]) == (
        None,
        [("mark_last", 7)],
    )


def test_the_launch_is_read_from_the_dump():
    trap = read_core_dump(DUMP)
    assert (trap.launch.grid, trap.launch.block, trap.thread) == ((1, 1, 1), (1, 1, 1), (0, 0, 0))
    assert int.from_bytes(trap.launch.arguments[1], "little") == 5000


@pytest.mark.skipif(not find_program("cuda-gdb"), reason="needs cuda-gdb")
@pytest.mark.parametrize(
    "name", ["constant_as_pointer", "deep_recursion", "no_dynamic_shared", "vector_load"]
)
def test_the_line_is_cuda_gdbs(tmp_path, name):
    (tmp_path / "core").write_bytes(sample(f"{name}.gpucore"))
    command = [find_program("cuda-gdb"), "-nx", "-batch", "-ex", "target cudacore core"]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    line = int(re.search(r"triggered at PC .*:(\d+)\)", output)[1])
    assert read_core_dump(sample(f"{name}.gpucore")).stack[0].line == line


def test_another_binary_is_refused_with_the_next_step():
    done = cudadiag("analyze", "/bin/sh")
    assert (done.returncode, "cudadiag inspect" in done.stderr) == (2, True)


def never_clean(data, folder):
    (folder / "core").write_bytes(data)
    with contextlib.suppress(InputError):
        assert analyze_paths([str(folder / "core")]).outcome in ("findings", "inconclusive")


@SEEDED
@given(st.integers(0, len(DUMP) - 1))
def test_a_cut_dump_is_never_clean(tmp_path, size):
    never_clean(DUMP[:size], tmp_path)


# The header; the program's own cubin; the tables and the section headers.
@SEEDED
@given(overwrites((0, 0x120), (0x32838, 0x36F98), (0x38E10, len(DUMP))))
def test_a_damaged_dump_is_never_clean(tmp_path, edits):
    never_clean(damaged(DUMP, edits), tmp_path)
