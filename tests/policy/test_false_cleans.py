"""Whatever is skipped or capped shows in the report. The logs and jobs here are made up."""

import json
import shutil
from dataclasses import replace

import pytest

import cudadiag
from cudadiag.diagnose.triage.merging import Merger
from cudadiag.model.coverage import Coverage
from cudadiag.model.gaps import GapKind
from cudadiag.model.report import MAX_LISTED_GAPS, Consequence, Report
from cudadiag.read import tally
from tests.many_findings import faulty_kernels
from tests.render.made_up import OVERFLOW
from tests.support import RECORDINGS, SAMPLES
from tests.support import cudadiag as command_line

FAILING_LOG = SAMPLES / "missing_guard.2025.txt"


def clean_recording(folder, **fields):
    shutil.copytree(RECORDINGS / "basic" / "clean", folder)
    manifest = folder / "recording.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | fields))
    return folder


def job(folder, ranks):
    return [clean_recording(folder / f"rank-{rank}", rank=rank, ranks=4) for rank in ranks]


@pytest.mark.parametrize("place", ["a.log", "deep/er/a.log", "unit/a.log", "unit/memcheck/a.log"])
def test_a_log_beside_or_inside_a_recording_is_read(tmp_path, place):
    clean_recording(tmp_path / "unit")
    (tmp_path / place).parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(FAILING_LOG, tmp_path / place)
    assert cudadiag.analyze(tmp_path).diagnostics[0].cause == "out-of-bounds"


def test_a_recording_deep_in_a_folder_is_read(tmp_path):
    clean_recording(tmp_path / "unit")
    shutil.copytree(RECORDINGS / "basic" / "blamed_later", tmp_path / "gpu" / "nightly")
    assert cudadiag.analyze(tmp_path).diagnostics[0].cause == "negative-index"


def test_a_report_beside_its_recording_changes_nothing(tmp_path):
    report = cudadiag.analyze(clean_recording(tmp_path / "unit"))
    (tmp_path / "report.html").write_text(cudadiag.format_report(report, "html"))
    assert cudadiag.analyze(tmp_path).outcome == "clean"


def test_links_and_hidden_files_that_are_left_out_are_named(tmp_path):
    shutil.copy(SAMPLES / "clean.2026.txt", tmp_path / "a.log")
    (tmp_path / "latest.log").symlink_to("a.log")
    (tmp_path / ".cache").touch()
    report = cudadiag.analyze(tmp_path)
    assert (report.outcome, "hidden" in report.gaps[0]) == ("clean", True)
    (tmp_path / "b.log").symlink_to(FAILING_LOG)
    report = cudadiag.analyze(tmp_path)
    assert (report.outcome, "b.log is a link" in report.gaps[1]) == ("inconclusive", True)


@pytest.mark.parametrize(
    ("folders", "outcome"),
    [
        (["0123"], "clean"),
        (["01", "23"], "clean"),
        (["0"], "inconclusive"),
        (["012"], "inconclusive"),
        (["012", "0"], "inconclusive"),
        (["0123", "012"], "inconclusive"),
        (["012", "013"], "inconclusive"),
    ],
)
def test_a_missing_rank_is_missed_however_the_others_are_named(tmp_path, folders, outcome):
    ranks = [p for n, each in enumerate(folders) for p in job(tmp_path / str(n), map(int, each))]
    assert cudadiag.analyze(*ranks).outcome == cudadiag.analyze(tmp_path).outcome == outcome


def test_kernels_that_fault_in_one_helper_stay_apart(tmp_path, monkeypatch):
    monkeypatch.setattr(tally, "KEPT_PER_SITE", 1)
    (tmp_path / "a.log").write_text(faulty_kernels(3, file="shared.cuh"))
    report = cudadiag.analyze(tmp_path / "a.log")
    assert [found.kernel for found in report.diagnostics] == ["kernel0", "kernel1", "kernel2"]


def test_no_baseline_excuses_a_fault_beyond_the_limit_on_sites(tmp_path, monkeypatch):
    log, baseline = tmp_path / "a.log", tmp_path / "baseline.json"
    log.write_text(faulty_kernels(5))
    command_line("analyze", log, "--baseline", baseline, "--update-baseline")
    monkeypatch.setattr(tally, "MAX_SITES", 5)
    assert cudadiag.analyze(log, baseline=baseline).outcome == "clean"
    log.write_text(faulty_kernels(7))
    report = cudadiag.analyze(log, baseline=baseline)
    assert (report.outcome, {found.count for found in report.diagnostics}) == ("inconclusive", {1})
    assert "2 reports from further ones" in report.gaps[0]


@pytest.mark.parametrize(("faults", "outcome"), [(1, "clean"), (2, "inconclusive")])
def test_unprinted_reports_pass_only_if_nothing_ran_after_the_fault(tmp_path, faults, outcome):
    log = faulty_kernels(faults).replace(f"SUMMARY: {faults}", f"SUMMARY: {faults + 9}")
    log += "========= ERROR SUMMARY: 9 errors were not printed. Use --print-limit option\n"
    (tmp_path / "a.log").write_text(log)
    assert cudadiag.analyze(tmp_path / "a.log", fail_on="never").outcome == outcome


def test_past_the_limit_on_gaps_each_kind_is_listed_and_the_rest_are_counted():
    many = [GapKind.LOG_UNFINISHED.gap(file=number) for number in range(60)]
    gaps = Report().covering(Coverage(gaps=(*many, GapKind.TRACE_FULL.gap()))).gaps
    assert len(gaps) == MAX_LISTED_GAPS + 1
    assert gaps[-2:] == (str(GapKind.TRACE_FULL.gap()), "And 21 more of these kinds.")


def test_tests_and_later_errors_that_are_not_listed_are_mentioned():
    merger = Merger()
    for number in range(53):
        later = Consequence("stale-async-error", None, f"call {number} failed")
        merger.add([replace(OVERFLOW, tests=(f"test_{number}",), consequences=(later,))])
    assert merger.result()[0].notes[-2:] == (
        "more tests met it than the 50 that are listed",
        "later errors beyond those listed: 3",
    )


def test_a_baseline_with_a_byte_order_mark_opens(tmp_path):
    baseline = tmp_path / "baseline.json"
    command_line("analyze", FAILING_LOG, "--baseline", baseline, "--update-baseline")
    baseline.write_text(baseline.read_text(), encoding="utf-8-sig")
    assert cudadiag.analyze(FAILING_LOG, baseline=baseline).outcome == "clean"
