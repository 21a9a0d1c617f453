"""`run` when things go wrong, on a made-up driver and sanitizer."""

import json
import os
import pty
import resource
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from cudadiag.pipeline.options import run_options
from cudadiag.pipeline.running import run_program
from cudadiag.runner import injection
from tests.support import CUDADIAG, SAMPLES, analyze, errors_in, sample

FINDINGS = {"STANDIN_LOG": str(SAMPLES / "blamed_later.2025.txt")}
MODES = pytest.mark.parametrize("mode", ["--tool=racecheck", "--fast"])


@pytest.fixture(autouse=True)
def leaves_nothing_behind(tmp_path, monkeypatch):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    yield
    assert os.listdir(scratch) == []
    for process in psutil.process_iter(["environ"]):
        marker = (process.info["environ"] or {}).get("CUDADIAG_TRACE_DIR", "")
        assert not marker.startswith(str(scratch)), process


def causes(done):
    return [found["cause"] for found in errors_in(done.report)]


@pytest.mark.parametrize("trouble", ["crash", "half", "silent", "hang"])
def test_a_broken_sanitizer_is_inconclusive(standin, trouble):
    env = {"STANDIN_TROUBLE": trouble, "CUDADIAG_HANG_SECONDS": "0.5"}
    done = standin.run(standin.client, "init", env=env)
    assert (done.returncode, causes(done)) == (3, ["sanitizer-failed"])
    assert "--fast" in done.stderr


@pytest.mark.parametrize("trouble", ["crash", "half", "hang"])
def test_what_a_broken_sanitizer_found_is_kept(standin, trouble):
    env = FINDINGS | {"STANDIN_TROUBLE": trouble, "CUDADIAG_HANG_SECONDS": "0.5"}
    done = standin.run(standin.client, "init", env=env)
    assert (done.returncode, causes(done)) == (1, ["negative-index", "sanitizer-failed"])


@MODES
@pytest.mark.parametrize(("step", "name"), [("segfault", "SIGSEGV"), ("kill", "SIGKILL")])
def test_a_program_that_dies_has_failed_and_keeps_its_findings(standin, mode, step, name):
    done = standin.run(mode, standin.client, "init", step)
    assert done.returncode == 4
    assert any(name in gap for gap in done.report["gaps"])
    assert causes(standin.run(mode, standin.client, "init", "overrun", step)) == [
        "copy-out-of-range"
    ]


@MODES
@pytest.mark.parametrize("step", ["fork", "close", "chdir", "flood", "bytes"])
def test_an_unruly_program_is_still_diagnosed(standin, mode, step):
    done = standin.run(mode, "./client", "init", step, "overrun", cwd=standin.folder)
    assert (done.returncode, causes(done)) == (1, ["copy-out-of-range"])
    assert errors_in(done.report)[0]["location"]


def test_a_flood_and_odd_bytes_pass_through_whole(standin, tmp_path):
    arguments = ["--save", tmp_path / "saved", standin.client, "init", "flood", "bytes"]
    done = standin.run(*arguments, text=False, errors=None)
    assert done.stdout.count(b"\n") == 200_001
    assert done.stderr.startswith(b"\xff\xfe not UTF-8 \x80\n")
    assert sum(path.stat().st_size for path in (tmp_path / "saved").rglob("*")) < 100_000


@MODES
def test_a_daemon_that_still_uses_cuda_is_ended_and_the_run_is_not_clean(standin, mode):
    script = f"{standin.client} daemon init hang & sleep 0.5; {standin.client} init"
    done = standin.run(mode, "sh", "-c", script)
    assert done.returncode == 3
    assert any("still using CUDA" in gap for gap in done.report["gaps"])


def test_a_flood_of_faults_does_not_keep_the_user_waiting(standin, tmp_path):
    (tmp_path / "flood.txt").write_bytes(sample("null_base.2025.txt") * 10)
    env = {"STANDIN_LOG": str(tmp_path / "flood.txt"), "STANDIN_ENDLESS_KERNEL": "1"}
    done = standin.run(standin.client, "init", "fault", "sync", env=env)
    (found,) = errors_in(done.report)
    assert "would have failed" in found["consequences"][0]["message"]
    assert any("still faulting" in gap for gap in done.report["gaps"])
    # The process that was stopped need not be the faulty one, so no excuse makes this a pass.
    assert (
        standin.run("--fail-on=never", standin.client, "init", "fault", "sync", env=env).returncode
        == 3
    )


def test_a_child_that_is_stuck_after_a_fork_is_diagnosed_promptly(standin):
    done = standin.run(standin.client, "init", "fork", "sync", env={"STANDIN_ENDLESS_KERNEL": "1"})
    assert causes(done) == ["fork-after-init"]


def test_a_fast_run_with_one_untraced_process_is_inconclusive(standin):
    script = f"{standin.client} init; ulimit -f 8; {standin.client} init overrun"
    done = standin.run("--fast", "sh", "-c", script)
    assert (done.returncode, any("could not be traced" in g for g in done.report["gaps"])) == (
        3,
        True,
    )


def test_look_alike_sanitizer_lines_change_nothing(standin):
    fake = "echo '========= ERROR SUMMARY: 0 errors'; echo '========= ERROR SUMMARY: 0 errors' >&2"
    assert standin.run("sh", "-c", fake).returncode == 3
    assert standin.run("sh", "-c", f"{standin.client} init; {fake}", env=FINDINGS).returncode == 1
    assert (
        standin.run(
            "sh", "-c", f"{standin.client} init; {fake}", env={"STANDIN_TROUBLE": "crash"}
        ).returncode
        == 3
    )
    assert (
        standin.run("sh", "-c", f"{standin.client} init; cat {FINDINGS['STANDIN_LOG']}").returncode
        == 0
    )


@MODES
@pytest.mark.parametrize("limit", [0, 200])
def test_a_full_disk_is_never_clean(standin, mode, limit, tmp_path):
    """A limit on file size makes writes fail as a full disk does."""
    report = tmp_path / "out" / "report.html"

    def fill():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    arguments = [mode, f"--report=html={report}", standin.client, "init"]
    done = standin.run(*arguments, env={"PYTHONDONTWRITEBYTECODE": "1"}, preexec_fn=fill)
    assert done.returncode in (2, 3)
    assert "cudadiag/cli/" not in done.stderr  # as it would be in a traceback
    assert os.listdir(report.parent) == []


def test_an_unwritable_report_is_found_before_the_run(standin, tmp_path):
    (tmp_path / "file").touch()
    done = standin.run(f"--report=json={tmp_path}/file/report.json", standin.client, "init")
    assert (done.returncode, done.stdout) == (2, "")


def test_a_closed_pipe_keeps_the_exit_code_and_the_report(standin, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    command = [
        *CUDADIAG,
        "run",
        f"--report=json={tmp_path}/r.json",
        standin.client,
        "init",
        "flood",
    ]
    done = subprocess.run(
        command, stdout=writer, stderr=writer, env=os.environ | standin.env | FINDINGS, timeout=60
    )
    os.close(writer)
    assert (done.returncode, json.loads((tmp_path / "r.json").read_text())["outcome"]) == (
        1,
        "findings",
    )


def test_sixteen_runs_at_once_keep_to_their_own_evidence(standin):
    def run(number):
        return standin.run(
            "--fast", standin.client, "init", "overrun" if number % 2 else "work"
        ).returncode

    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(run, range(16))) == [0, 1] * 8


@MODES
@pytest.mark.parametrize("name", ["a b, 100%p: é漢", os.fsdecode(b"latin-\xe9")])
def test_odd_paths(standin, mode, name, tmp_path):
    folder = tmp_path / name
    (folder / "tmp").mkdir(parents=True)
    program = shutil.copy(standin.client, folder / name)
    done = standin.run(
        mode,
        "--save",
        folder / "saved",
        program,
        "init",
        "overrun",
        env={"TMPDIR": str(folder / "tmp")},
        cwd=folder,
    )
    assert (done.returncode, causes(done)) == (1, ["copy-out-of-range"])
    assert errors_in(done.report)[0]["location"]
    assert analyze(folder / "saved") == done.report
    assert os.listdir(folder / "tmp") == []


@pytest.mark.parametrize(
    ("options", "outcome"), [(run_options(), "findings"), (run_options(fast=True), "inconclusive")]
)
def test_with_no_tracer_the_run_goes_on_and_names_the_gap(
    standin, monkeypatch, tmp_path, options, outcome
):
    monkeypatch.setattr(injection, "SOURCE_FOLDER", tmp_path)
    monkeypatch.setattr("cudadiag.runner.record.has_driver", lambda: True)
    for name, value in (standin.env | FINDINGS | {"CC": "no-such-compiler"}).items():
        monkeypatch.setenv(name, value)
    report = run_program([str(standin.client), "init"], options)
    assert report.outcome == outcome
    assert any("tracer could not be built" in gap for gap in report.gaps)


def test_a_module_that_fails_to_load_meanwhile_does_not_end_the_program(
    standin, monkeypatch, tmp_path
):
    monkeypatch.setattr("cudadiag.pipeline.running._NEEDED_LATER", ("no_such_module",))
    monkeypatch.setattr("cudadiag.runner.record.has_driver", lambda: True)
    for name, value in standin.env.items():
        monkeypatch.setenv(name, value)
    script = f"sleep 0.3; {standin.client} init; touch {tmp_path}/finished"
    report = run_program(["sh", "-c", script], run_options(fast=True))
    assert (report.outcome, (tmp_path / "finished").exists()) == ("clean", True)


def test_a_killed_cudadiag_leaves_no_earlier_run_to_pass_for_this_one(standin, tmp_path):
    assert standin.run("--save", tmp_path / "saved", standin.client, "init").returncode == 0
    elsewhere = {"TMPDIR": str(tmp_path)}  # it is tidied up only after cudadiag has gone
    standin.run("--fast", "--save", tmp_path / "saved", "sh", "-c", "kill -9 $PPID", env=elsewhere)
    assert analyze(tmp_path / "saved")["outcome"] == "inconclusive"


def test_on_a_terminal_the_program_has_one_and_a_quiet_run_shows_progress(standin):
    ours, theirs = pty.openpty()
    script = f"test -t 1 && test -t 2 && echo terminal; {standin.client} init; sleep 4"
    env = os.environ | standin.env | FINDINGS | {"TERM": "xterm", "NO_COLOR": "1"}
    process = subprocess.Popen(
        [*CUDADIAG, "run", "sh", "-c", script], stdout=theirs, stderr=theirs, env=env
    )
    screen, deadline = b"", time.monotonic() + 60
    while b"More:" not in screen and time.monotonic() < deadline:
        screen += os.read(ours, 4096)
    assert process.wait() == 1
    os.close(ours)
    os.close(theirs)
    assert screen.startswith(b"terminal\r\n")
    assert b"running for 0:0" in screen
    assert b"3 sanitizer reports so far" in screen
    assert b";31m" not in screen
