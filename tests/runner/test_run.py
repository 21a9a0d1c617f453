"""`cudadiag run`, on a made-up driver and sanitizer."""

import os
import signal
import subprocess

import psutil
import pytest

from cudadiag.host.driver import has_driver
from cudadiag.recording.folder import Recording
from tests.support import CUDADIAG, SAMPLES, STANDIN, analyze, cudadiag, errors_in, line_with

CLIENT = STANDIN / "client.c"


def test_a_correct_program_is_clean(standin):
    done = standin.run(standin.client, "init", "work")
    assert (done.returncode, done.report["outcome"], done.stdout) == (0, "clean", "init 0\n")


def test_the_program_keeps_its_arguments_environment_and_streams(standin):
    script = f'{standin.client} init >/dev/null; echo "[${{EMPTY-unset}}] $1 $2"; cat; echo own >&2'
    done = standin.run(
        "sh", "-c", script, "sh", "--timeout", "a b", env={"EMPTY": ""}, input="typed\n"
    )
    assert done.stdout == "[] --timeout a b\ntyped\n"
    assert done.stderr.startswith("own\n")


def test_the_program_keeps_its_own_name(standin):
    assert standin.run("sh", "-c", "echo $0").stdout == "sh\n"


def test_the_trace_names_the_lines_when_the_sanitizer_watches_no_calls(standin):
    done = standin.run("--tool", "racecheck", standin.client, "init", "overrun")
    (found,) = errors_in(done.report)
    assert found["cause"] == "copy-out-of-range"
    assert found["location"]["line"] == line_with(CLIENT, "// overrun")
    assert found["labels"][1]["line"] == line_with(CLIENT, "// allocation")
    assert "1,024 bytes past the end" in found["message"]


def test_a_saved_run_gives_the_same_report_elsewhere(standin, tmp_path):
    done = standin.run(
        "--save", tmp_path / "saved", "--tool", "racecheck", standin.client, "init", "overrun"
    )
    (tmp_path / "saved").rename(tmp_path / "moved")
    assert done.returncode == 1
    assert analyze(tmp_path / "moved", cwd="/") == done.report
    assert cudadiag("analyze", tmp_path / "moved", cwd="/").stdout == done.stderr


def test_a_saved_run_names_the_static_variables_that_its_calls_point_to(standin, tmp_path):
    standin.run("--save", tmp_path / "saved", standin.client, "init", "overrun")
    recording = Recording(tmp_path / "saved")
    (process,) = recording.processes(recording.manifest.runs[0])
    assert [(variable.name, variable.size) for variable in process.variables] == [("host", 8192)]


def test_saving_never_overwrites_other_files(standin, tmp_path):
    (tmp_path / "thesis.tex").write_text("kept")
    done = standin.run("--save", tmp_path, standin.client, "init")
    assert (done.returncode, done.stdout) == (2, "")
    assert os.listdir(tmp_path) == ["thesis.tex"]


@pytest.mark.parametrize(
    ("program", "words"),
    [("./absent", "not found"), (CLIENT, "chmod"), (STANDIN, "folder"), ("", "empty")],
)
def test_a_program_that_cannot_run_is_wrong_usage(program, words):
    done = cudadiag("run", program)
    assert done.returncode == 2
    assert words in done.stderr
    assert done.stderr.count("\n") == 1


@pytest.mark.parametrize(
    ("mode", "content", "words"),
    [
        ("--no-fast", b"#!/absent/python -u\n", "needs /absent/python,"),
        ("--no-fast", b"#!/bin/sh\r\ntrue\r\n", "Windows line endings"),
        ("--fast", b"\x7fELF for another machine", "built for this machine"),
        ("--fast", b"true\n", "a #! line"),
    ],
)
def test_an_executable_that_cannot_start_is_wrong_usage(standin, tmp_path, mode, content, words):
    (tmp_path / "app").write_bytes(content)
    (tmp_path / "app").chmod(0o755)
    done = standin.run(mode, tmp_path / "app")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert words in done.stderr


def test_a_time_out_that_could_never_end_the_run_is_wrong_usage():
    assert cudadiag("run", "--timeout=nan", "true").returncode == 2


def test_a_fast_run_lets_a_script_unset_an_empty_variable(standin):
    script = f"unset CUDA_VISIBLE_DEVICES; {standin.client} init"
    done = standin.run("--fast", "sh", "-c", script, env={"CUDA_VISIBLE_DEVICES": ""})
    assert (done.returncode, done.stdout) == (0, "init 0\n")


@pytest.mark.skipif(has_driver(), reason="needs a machine with no driver")
def test_no_driver_is_inconclusive():
    done = cudadiag("run", "true")
    assert done.returncode == 3
    assert "no NVIDIA driver" in done.stderr


@pytest.mark.parametrize("visible", ["", "-1"])
def test_no_device_is_inconclusive_and_says_why(standin, visible):
    done = standin.run(standin.client, "init", env={"CUDA_VISIBLE_DEVICES": visible})
    (found,) = done.report["diagnostics"]
    assert (done.returncode, found["cause"]) == (3, "no-device")
    assert f'CUDA_VISIBLE_DEVICES is "{visible}"' in found["notes"]


def test_no_sanitizer_is_inconclusive(standin):
    done = standin.run("--sanitizer", "/absent/compute-sanitizer", standin.client, "init")
    assert (done.returncode, done.report["diagnostics"][0]["cause"]) == (3, "sanitizer-failed")
    assert "--fast" in done.stderr


def test_no_cuda_call_is_inconclusive(standin):
    done = standin.run("true")
    assert done.returncode == 3
    assert "no CUDA call" in done.report["gaps"][0]


def test_a_failure_with_no_cuda_cause_is_the_programs(standin):
    assert standin.run(standin.client, "init", "fail").returncode == 4


def test_a_time_out_ends_the_tree_and_keeps_the_findings(standin):
    env = {"STANDIN_LOG": str(SAMPLES / "blamed_later.2025.txt")}
    done = standin.run("--timeout", "1", "sh", "-c", f"{standin.client} init hang; true", env=env)
    assert [found["cause"] for found in errors_in(done.report)] == ["negative-index"]
    assert any("time-out" in gap for gap in done.report["gaps"])
    assert not is_alive(int(done.stdout.split()[-1]))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_tree_and_still_reports(standin, number):
    command = [*CUDADIAG, "run", standin.client, "hang"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    heed = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen(command, env=os.environ | standin.env, **pipes, **heed) as process:
        child = int(process.stdout.readline().split()[-1])
        process.send_signal(number)
        assert "interrupted" in process.stderr.read()
    assert process.returncode == 3
    assert not is_alive(child)


def is_alive(pid):
    return psutil.pid_exists(pid) and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
