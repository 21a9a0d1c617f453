"""A report file is this run's, whole, and nobody else's."""

import json
import os
import subprocess

import psutil
import pytest

from cudadiag.runner.launcher import rank_among_many
from tests.support import CUDADIAG, SAMPLES, cudadiag

LOG = SAMPLES / "missing_guard.2025.txt"


def test_every_format_can_be_written_at_once(tmp_path):
    formats = ["github", "html", "json", "junit", "sarif", "text"]
    done = cudadiag("analyze", LOG, *(f"--report={f}=new/{f}" for f in formats), cwd=tmp_path)
    assert done.returncode == 1
    assert sorted(os.listdir(tmp_path / "new")) == formats
    assert all("out-of-bounds" in (tmp_path / "new" / name).read_text() for name in formats)


def test_ranks_keep_their_reports_apart(standin, tmp_path):
    (tmp_path / "r.json").write_text("an old verdict on all ranks")
    for rank, step in enumerate(["work", "overrun"]):
        env = standin.env | {"OMPI_COMM_WORLD_RANK": str(rank), "OMPI_COMM_WORLD_SIZE": "2"}
        options = "--tool=racecheck", "--report=json=r.json", "--report=json=by-{rank}.json"
        cudadiag("run", *options, standin.client, "init", step, env=env, cwd=tmp_path)
    assert {path.name: json.loads(path.read_text())["outcome"] for path in tmp_path.iterdir()} == {
        "r.rank-0.json": "clean",
        "r.rank-1.json": "findings",
        "by-0.json": "clean",
        "by-1.json": "findings",
    }


@pytest.mark.parametrize(
    ("variables", "rank"),
    [
        ("", None),
        ("PMI_RANK=0 PMI_SIZE=4", 0),
        ("PMIX_RANK=0", 0),
        ("RANK=0 WORLD_SIZE=1", None),
        ("SLURM_JOB_ID=9 SLURM_PROCID=0", None),
        ("SLURM_JOB_ID=9 SLURM_PROCID=0 SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=4", 0),
        ("SLURM_JOB_ID=9 SLURM_PROCID=0 OMPI_COMM_WORLD_RANK=3 OMPI_COMM_WORLD_SIZE=4", 3),
    ],
)
def test_a_process_that_is_alone_keeps_the_plain_name(monkeypatch, variables, rank):
    monkeypatch.setattr(os, "environ", dict(pair.split("=") for pair in variables.split()))
    assert rank_among_many() == rank


def test_an_old_report_does_not_survive_a_run_that_is_killed(standin, tmp_path):
    report = tmp_path / "r.json"
    report.write_text('{"outcome": "clean"}')
    command = [*CUDADIAG, "run", f"--report=json={report}", standin.client, "hang"]
    env = os.environ | standin.env | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE) as process:
        program = psutil.Process(int(process.stdout.readline().split()[-1]))
        process.kill()
        program.kill()
    assert not report.exists()


@pytest.mark.parametrize("mistake", ["absent.log", "--config=absent.toml"])
def test_an_old_report_does_not_survive_wrong_usage(tmp_path, mistake):
    (tmp_path / "r.json").write_text('{"outcome": "clean"}')
    assert cudadiag("analyze", "--report=json=r.json", LOG, mistake, cwd=tmp_path).returncode == 2
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize(
    "arguments", [["kept"], [LOG, "--baseline=kept"], [LOG, "--report=text=./kept"]]
)
def test_a_report_never_replaces_an_input_or_another_report(tmp_path, arguments):
    (tmp_path / "kept").write_text("precious")
    done = cudadiag("analyze", "--report=json=kept", *arguments, cwd=tmp_path)
    assert (done.returncode, (tmp_path / "kept").read_text()) == (2, "precious")
    assert "choose another path" in done.stderr


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_costs_only_that_report(tmp_path):
    done = cudadiag("analyze", "--report=json=/dev/full", "--report=json=r", LOG, cwd=tmp_path)
    assert done.returncode == 2
    assert "No space left" in done.stderr
    assert "out-of-bounds" in done.stdout
    assert json.loads((tmp_path / "r").read_text())["outcome"] == "findings"


@pytest.mark.parametrize("command", [("explain", "77"), ("demo", "--format=json")])
def test_output_that_a_full_disk_lost_is_an_error(command):
    with open("/dev/full", "w") as full:
        streams = {"capture_output": False, "stdout": full, "stderr": subprocess.PIPE}
        done = cudadiag(*command, env={"CUDA_VISIBLE_DEVICES": "-1"}, **streams)
    assert done.returncode == 2
    assert "no room" in done.stderr
