"""What a fast run makes of partial evidence. Outside the live test, the driver is made up."""

import gzip
import json
import shutil
import subprocess

import pytest

from cudadiag.collect import core_dumps
from cudadiag.model.trace import Allocation, Call, Copy, Operand
from tests.cases import PROGRAMS
from tests.rules.made_up import HEAP, Program, int32, words
from tests.support import RECORDINGS, STANDIN, analyze, cudadiag, line_with, sample


@pytest.fixture
def program():
    return Program()


def causes(program):
    report = program.report(failed=False, tool="fast")
    return [(found.cause, found.severity) for found in report.diagnostics]


@pytest.mark.parametrize(
    ("signature", "arguments", "expected"),
    [
        ("k(float*)", ["null"], [("null-pointer", "error")]),
        ("k(float const*, float*, int)", ["live", "null", 5], [("null-pointer", "error")]),
        ("k(float*, float*)", ["live", "null"], []),
        ("k(Outputs, float*)", ["live", "null"], []),
        ("k(float*, float const*)", ["live", "null"], []),
        ("k(float*, int)", ["null", 0], []),
        ("k(float*)", ["host"], [("host-pointer-on-device", "warning")]),
        ("k(float*)", ["freed"], [("use-after-free", "warning")]),
        ("untyped", ["null"], []),
    ],
)
def test_the_arguments_of_a_launch_that_was_not_trapped(program, signature, arguments, expected):
    values = {"null": 0, "host": HEAP, "live": program.malloc(64), "freed": program.malloc(64)}
    program.free(values["freed"])
    program.launch(signature, 1, 32, *(values[a] if a in values else int32(a) for a in arguments))
    assert causes(program) == expected
    assert not program.report(failed=False, tool="fast").cut_short_by_fault
    assert program.report(failed=False).diagnostics == ()


def test_a_null_is_optional_for_a_kernel_whose_result_is_in_a_symbol(program):
    total = 0x7E00_0000_0000
    program.buffers.append(Allocation("symbol", total, 4, Call("", "symbol", 0, name="total")))
    program.launch("sum(float const*, float*)", 1, 32, program.malloc(64), 0)
    assert causes(program) == [("null-pointer", "error")]
    copy = Copy(Operand("host", HEAP), Operand("device", total), 4)
    program.call("cudaMemcpyFromSymbol(&sum, total, 4);", "copy", "cudaMemcpy", copy=copy)
    assert causes(program) == []


def test_a_null_beside_a_buffer_is_not_taken_for_proof(program):
    program.launch("k(float const*, float*)", 1, 32, program.malloc(64), 0)
    (found,) = program.report(tool="fast").diagnostics
    assert found.confidence == "likely"
    assert "if that argument may be null" in words(found)


def test_a_fault_that_left_no_dump_is_one_cause(standin):
    (found,) = standin.run("--fast", standin.client, "init", "fault", "sync").report["diagnostics"]
    assert (found["cause"], found["error"]) == ("null-pointer", "cudaErrorIllegalAddress")
    (later,) = found["consequences"]
    assert later["location"]["line"] == line_with(STANDIN / "client.c", "// innocent")
    assert not any("trapped nothing" in note for note in found["notes"])


def test_a_real_dump_is_read_and_kept_only_when_the_run_is_saved(standin, tmp_path):
    (tmp_path / "dump").write_bytes(sample("vector_load.gpucore"))
    (tmp_path / "tmp").mkdir()
    script = f'{standin.client} init; cp dump "${{CUDA_COREDUMP_FILE%/*}}/7.gpucore"'
    for options, kept in (([], []), (["--save=saved"], [tmp_path / "saved/fast/7.gpucore"])):
        env = {"TMPDIR": str(tmp_path / "tmp")}
        done = standin.run("--fast", *options, "sh", "-c", script, cwd=tmp_path, env=env)
        (found,) = done.report["diagnostics"]
        assert (found["cause"], found["location"]["line"]) == ("misaligned-access", 4)
        assert list(tmp_path.rglob("*.gpucore")) == kept


def test_a_dump_that_cannot_be_read_is_inconclusive(standin):
    script = f"{standin.client} init; echo cut > $CUDADIAG_TRACE_DIR/1.gpucore"
    assert standin.run("--fast", "sh", "-c", script).returncode == 3


def test_a_dump_with_no_exception_in_it_is_still_a_sign_of_one(tmp_path, monkeypatch):
    monkeypatch.setattr(core_dumps, "read_trap", lambda _: None)
    (tmp_path / "kept").mkdir()
    (tmp_path / "7.gpucore").touch()
    traps, (gap,) = core_dumps.collect_dumps(tmp_path, tmp_path / "kept")
    assert (traps, gap.blocking) == ([], True)


@pytest.mark.parametrize(("lost_history", "outcome"), [(False, "clean"), (True, "inconclusive")])
def test_a_trace_that_may_have_lost_a_failed_call_is_inconclusive(tmp_path, lost_history, outcome):
    saved = shutil.copytree(RECORDINGS / "fast" / "missing_guard", tmp_path / "edited")
    trace = saved / "fast" / "trace.json.gz"
    (process,) = json.loads(gzip.decompress(trace.read_bytes()))
    process |= {"lost_records": 1, "lost_history": lost_history}
    trace.write_bytes(gzip.compress(json.dumps([process]).encode()))
    assert analyze(saved)["outcome"] == outcome


@pytest.fixture(scope="module")
def short_writes(nvcc, tmp_path_factory):
    program = tmp_path_factory.mktemp("short_writes") / "short_writes"
    source = PROGRAMS / "short_writes.cu"
    subprocess.run([nvcc, "-g", "-lineinfo", "-arch=native", source, "-o", program], check=True)
    return program


@pytest.mark.parametrize("blocks", [1, 4096])
@pytest.mark.parametrize("kind", ["null", "stored-null", "host", "far", "misaligned"])
def test_live_a_program_that_fails_on_its_own_does_not_pass(gpu, short_writes, kind, blocks):
    command = [short_writes, kind, str(blocks)]
    if subprocess.run(command, timeout=60).returncode == 0:
        pytest.skip("this machine allows the access")
    assert cudadiag("run", "--fast", "--timeout=60", *command).returncode != 0
