"""Test runners and many-rank jobs: replayed from real recordings, and live where there is a GPU."""

import json
import shutil
import subprocess
import tracemalloc

import pytest

from cudadiag.pipeline.analysis import analyze_paths
from tests.cases import PROGRAMS
from tests.jobs import JOBS
from tests.support import CUDADIAG, RECORDINGS, analyze, errors_in


@pytest.mark.parametrize("job", JOBS, ids=str)
def test_replay(job):
    job.check(analyze(job.recording))


@pytest.mark.parametrize("job", JOBS, ids=str)
def test_live(gpu, job, tmp_path):
    if not shutil.which(job.needs):
        pytest.skip(f"needs {job.needs}")
    done = job.run(tmp_path / "work", tmp_path / "saved")
    assert done.returncode == (0 if job.fixed else 1), done.stderr
    job.check(analyze(tmp_path / "saved"))


def test_as_ctests_launcher_only_the_faulty_test_fails(gpu, tmp_path):
    if not shutil.which("ctest"):
        pytest.skip("needs CMake 3.29 or later")
    launcher = "-DCMAKE_TEST_LAUNCHER=" + ";".join([*CUDADIAG, "run", "--"])
    subprocess.run(["cmake", "-S", PROGRAMS / "runners", "-B", tmp_path, launcher], check=True)
    subprocess.run(["cmake", "--build", tmp_path], check=True)
    done = subprocess.run(
        ["ctest", "--output-on-failure"], cwd=tmp_path, capture_output=True, text=True
    )
    assert "1 tests failed out of 3" in done.stdout
    assert "ragged (Failed)" in done.stdout
    assert "error[out-of-bounds]" in done.stdout


@pytest.mark.parametrize("name", ["around_mpirun", "inside_mpirun"])
def test_the_other_ranks_are_listed_as_failing_because_of_the_first(name):
    (found,) = errors_in(analyze(RECORDINGS / "jobs" / name))
    assert any("ranks 0-1, 3" in later["message"] for later in found["consequences"])


def made_up_job(folder, ranks, size=None):
    """One real recording, copied for each rank."""
    for rank in range(ranks):
        copy = shutil.copytree(RECORDINGS / "basic" / "sliding_window", folder / f"rank-{rank}")
        manifest = json.loads((copy / "recording.json").read_text())
        (copy / "recording.json").write_text(
            json.dumps(manifest | {"rank": rank, "ranks": size or ranks})
        )
    return str(folder)


def test_a_thousand_ranks_merge_into_one_cause_in_flat_memory(tmp_path, monkeypatch):
    # pathlib interns each name, and a rebuild of that table would count as megabytes of ours.
    monkeypatch.setattr("sys.intern", str)
    peaks = {}
    for ranks in (2, 100, 1000):
        job = made_up_job(tmp_path / str(ranks), ranks)
        tracemalloc.start()
        (found,) = analyze_paths([job]).diagnostics
        peaks[ranks] = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert (found.cause, found.ranks, found.count) == (
            "copy-out-of-range",
            tuple(range(ranks)),
            ranks,
        )
    # The list of folders grows, by far less than one rank's evidence.
    assert peaks[1000] - peaks[100] < 900 * 1000


def test_a_rank_with_no_recording_is_a_gap(tmp_path):
    report = analyze_paths([made_up_job(tmp_path, 3, size=4)])
    assert not report.complete
    assert any("4 ranks, but only 3" in gap for gap in report.gaps)


def test_a_damaged_rank_does_not_hide_the_others(tmp_path):
    job = made_up_job(tmp_path, 3)
    (tmp_path / "rank-1" / "memcheck" / "trace.json.gz").write_bytes(b"cut")
    report = analyze_paths([job])
    assert (report.complete, report.diagnostics[0].ranks) == (False, (0, 2))
