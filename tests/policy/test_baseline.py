import os
import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import cudadiag as api
from cudadiag.model.policy import KnownFinding
from cudadiag.policy.baseline import read_baseline
from cudadiag.policy.files import load_baseline, update_baseline
from tests.support import SAMPLES, TESTS, cudadiag, sample

VERSION_1 = Path(__file__).parent / "version1"
OVERFLOW, DOUBLE_FREE = SAMPLES / "missing_guard.2025.txt", SAMPLES / "double_free.2025.txt"


def causes_in(path):
    return [known.cause for known in load_baseline(path, may_be_absent=False)]


def test_the_first_format_and_its_fingerprints_still_excuse():
    report = api.analyze(
        OVERFLOW, source_root=TESTS / "programs" / "basic", baseline=VERSION_1 / "baseline.json"
    )
    assert [found.suppressed for found in report.diagnostics] == ["in the baseline"]


def test_only_new_causes_fail_and_fixed_ones_leave(tmp_path):
    def check(*arguments):
        return cudadiag("analyze", "--baseline=known.json", *arguments, cwd=tmp_path)

    assert check("--update-baseline", OVERFLOW).returncode == 0
    both = check(OVERFLOW, DOUBLE_FREE)
    assert both.returncode == 1
    assert "error[invalid-free]" in both.stdout
    assert "1 suppressed" in both.stdout
    assert check("--update-baseline", SAMPLES / "clean.2025.txt").returncode == 0
    assert causes_in(tmp_path / "known.json") == []
    assert os.listdir(tmp_path) == ["known.json"]


def test_an_unchecked_run_neither_passes_nor_wipes_the_baseline(standin, tmp_path):
    known = tmp_path / "known.json"
    known.write_bytes((VERSION_1 / "baseline.json").read_bytes())
    options = f"--baseline={known}", "--update-baseline", "--fail-on=never"
    done = standin.run(*options, standin.client, "init", env={"CUDA_VISIBLE_DEVICES": ""})
    assert done.returncode == 3
    assert known.read_bytes() == (VERSION_1 / "baseline.json").read_bytes()


@pytest.mark.parametrize(("trouble", "code"), [("", 0), ("crash", 3)])
def test_a_known_fatal_fault_passes_with_its_gap_unless_more_went_wrong(
    standin, tmp_path, trouble, code
):
    options = f"--baseline={tmp_path}/known.json", "--update-baseline"
    env = {"STANDIN_LOG": str(OVERFLOW), "STANDIN_TROUBLE": trouble}
    done = standin.run(*options, standin.client, "init", "fail", env=env)
    assert done.returncode == code
    assert done.report["diagnostics"][0]["suppressed"] == "in the baseline"
    assert any("not checked" in gap for gap in done.report["gaps"])


def test_a_clean_rank_keeps_the_other_ranks_entries(standin, tmp_path):
    known = tmp_path / "known.json"
    known.write_bytes((VERSION_1 / "baseline.json").read_bytes())
    options = f"--baseline={known}", "--update-baseline"
    done = standin.run(*options, standin.client, "init", "work", env={"PMI_RANK": "1"})
    assert (done.returncode, causes_in(known)) == (0, ["out-of-bounds"])


def test_updates_at_the_same_time_lose_nothing(tmp_path):
    def add(number):
        def slowly(old):
            time.sleep(0.005)
            return *old, KnownFinding(cause=f"{number:02}", severity="error", fingerprint="")

        update_baseline(tmp_path / "known.json", slowly)

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(add, range(32)))
    assert causes_in(tmp_path / "known.json") == [f"{number:02}" for number in range(32)]
    assert os.listdir(tmp_path) == ["known.json"]


def test_an_update_never_replaces_another_kind_of_file(tmp_path):
    (tmp_path / "package.json").write_text("{}")
    options = "--baseline=package.json", "--update-baseline"
    assert cudadiag("analyze", *options, OVERFLOW, cwd=tmp_path).returncode == 2
    assert (tmp_path / "package.json").read_text() == "{}"


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b'{"cudadiag-baseline": 2, "findings": "in a new shape"}', "upgrade cudadiag"),
        (b'{"cudadiag-baseline": true, "findings": []}', "no version"),
        (b'{"cudadiag-baseline": 1}', "damaged"),
        (b'{"cudadiag-baseline": 1, "findings": [{"cause": "a"}]}', "damaged"),
        (b"<<<<<<< HEAD", "damaged"),
        (b"", "damaged"),
        pytest.param(b'{"a":' + b"[" * 100_000, "damaged", id="deep"),
    ],
)
def test_a_bad_baseline_gets_a_clear_message(data, words):
    with pytest.raises(api.InputError, match=words):
        read_baseline(data, "known.json")


def fingerprints(folder, name, log, blank_lines=0):
    """Of a real log, as if its program lay in `folder` with blank lines added at the top."""
    folder.mkdir()
    source = (TESTS / "programs" / "basic" / f"{name}.cu").read_text()
    (folder / f"{name}.cu").write_text("\n" * blank_lines + source)
    log = re.sub(
        rf"\S*({name}\.cu):(\d+)", lambda m: f"{folder}/{m[1]}:{int(m[2]) + blank_lines}", log
    )
    (folder / "log").write_text(log)
    found = api.analyze(folder / "log", source_root=folder).diagnostics
    assert found[0].location.code
    return [diagnostic.fingerprint for diagnostic in found]


@pytest.mark.parametrize(
    "name", ["missing_guard", "blamed_later", "double_free", "freed_buffer", "missing_barrier"]
)
def test_fingerprints_survive_other_addresses_threads_folders_and_lines(tmp_path, name):
    log = sample(f"{name}.2025.txt").decode()
    other = re.sub(r"0x7f([0-9a-f]{10})\b", r"0x7e\1", log).replace(",0,0)", ",1,0)")
    assert fingerprints(tmp_path / "a", name, log) == fingerprints(tmp_path / "b", name, other, 40)


def test_another_kernel_has_another_fingerprint(tmp_path):
    name, log = "missing_guard", OVERFLOW.read_text()
    other = log.replace("scale(", "shift(")
    assert fingerprints(tmp_path / "a", name, log) != fingerprints(tmp_path / "b", name, other)
