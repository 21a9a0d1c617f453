"""Where logs come from, when one is clean, and the limits. The logs written here are made up."""

import gzip
import io
import sys

import pytest

from cudadiag.model.errors import InputError
from cudadiag.pipeline.analysis import analyze_paths
from cudadiag.read.logs import files as log_files
from tests.benchmarks.log_analysis import write_log
from tests.read.logs.damage import DAMAGE
from tests.read.logs.reading import report_of
from tests.support import sample

BANNER = "========= COMPUTE-SANITIZER\n"
PROBE = (
    '========= Program hit CUDA_ERROR_INVALID_CONTEXT (error 201) due to "invalid device context"'
    " on CUDA API call to cuCtxGetDevice.\n"
)
ROOT = "<ComputeSanitizerOutput>"


def summary(count):
    return f"========= ERROR SUMMARY: {count} errors\n"


@pytest.mark.parametrize(
    ("text", "outcome"),
    [
        ("", "inconclusive"),
        ("all 12 tests passed\n", "inconclusive"),
        (BANNER, "inconclusive"),
        (BANNER + summary(0), "clean"),
        (BANNER + summary(0) + BANNER, "inconclusive"),
        (BANNER + PROBE, "inconclusive"),
        (BANNER + PROBE + summary(1), "clean"),
        (PROBE + summary(2), "inconclusive"),
        (BANNER + "========= Something of a new kind\n" + summary(1), "findings"),
        (BANNER + "a.cu:3: invalid device symbol\n" + summary(0), "findings"),
        (
            BANNER + "========= Target application returned an error\n" + summary(0),
            "program-failed",
        ),
        (
            "========= Error: Target application terminated before first instrumented API call\n"
            + summary(0),
            "inconclusive",
        ),
    ],
)
def test_only_a_run_that_was_checked_to_its_end_is_clean(tmp_path, text, outcome):
    assert report_of(tmp_path, text).outcome == outcome


def test_a_cut_address_is_not_taken_for_null(tmp_path):
    text = sample("missing_guard.2026.txt").decode()
    (found,) = report_of(tmp_path, text[: text.index("Access to 0x") + 15]).diagnostics
    assert (found.cause, found.confidence) == ("unclassified", "possible")


def test_stdin_may_be_gzip(monkeypatch):
    packed = gzip.compress(b"one\n") + gzip.compress(b"CUDA error: invalid device ordinal\n")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(packed)))
    (found,) = analyze_paths(["-"]).diagnostics
    assert (found.cause, str(found.origin)) == ("invalid-device", "stdin:2")


def test_a_cut_gzip_keeps_its_findings_and_is_never_clean(tmp_path):
    report = report_of(tmp_path, gzip.compress(sample("blamed_later.2026.txt"))[:-20])
    assert report.diagnostics[0].cause == "negative-index"
    assert "damaged gzip" in report.gaps[0]
    assert report_of(tmp_path, gzip.compress(sample("clean.2026.txt"))[:-4]).exit_code == 3


def test_a_folder_of_ranks_blames_the_one_with_a_cause(tmp_path):
    (tmp_path / "rank0.log").write_text("RuntimeError: NCCL Error 1: unhandled cuda error\n")
    (tmp_path / "rank1.log.gz").write_bytes(gzip.compress(b"CUDA out of memory.\n"))
    (tmp_path / "plot.png").write_bytes(b"\x89PNG\r\n")
    report = analyze_paths([str(tmp_path)])
    (found,) = report.diagnostics
    assert (found.cause, found.ranks, len(found.consequences)) == ("out-of-memory", (1,), 1)
    assert any("plot.png is not text" in gap for gap in report.gaps)


@pytest.mark.parametrize("kind", ["crlf", "timestamps"])
def test_a_huge_log_is_counted_exactly_and_keeps_its_line_numbers(tmp_path, kind):
    path = tmp_path / "huge.log"
    records = write_log(path, 3)
    text = path.read_text() + "NVRM: Xid (PCI:0000:01:00): 48, pid=1, double bit error\n"
    first, second = report_of(tmp_path, DAMAGE[kind](text)).diagnostics
    assert (first.cause, first.count, first.origin.line) == ("out-of-bounds", records, 2)
    assert (second.cause, second.origin.line) == ("hardware-fault", text.count("\n"))


def test_a_cause_is_found_after_more_sites_than_are_kept(tmp_path):
    probes = "".join(f"{PROBE}=========     Host Frame: f in a.c:{n}\n" for n in range(1, 400))
    report = report_of(tmp_path, probes + sample("blamed_later.2026.txt").decode())
    assert report.diagnostics[0].cause == "negative-index"


def test_an_error_is_found_after_a_very_long_line(tmp_path):
    (found,) = report_of(tmp_path, "x" * 3_000_000 + " CUDA error: out of memory").diagnostics
    assert (found.cause, found.origin.line) == ("out-of-memory", 1)


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        (b"PK\x03\x04 zip", "unpack it"),
        (gzip.compress(gzip.compress(b"log")), "unpack it"),
        (bytes(range(256)) * 8, "not a text log"),
    ],
    ids=["zip", "gzip in gzip", "binary"],
)
def test_what_is_no_log_is_refused_with_the_next_step(tmp_path, content, advice):
    with pytest.raises(InputError, match=advice):
        report_of(tmp_path, content)


def test_a_gzip_bomb_is_refused_early(tmp_path):
    (tmp_path / "bomb.gz").write_bytes(gzip.compress(b"\n" * (8 << 20)) * 1000)
    sizes = []
    with pytest.raises(InputError, match="gzip -dc"):
        sizes.extend(map(len, log_files.read_chunks(str(tmp_path / "bomb.gz"))))
    assert 0 < sum(sizes) <= 4 << 20


def test_an_oversized_log_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(log_files, "MAX_BYTES", 100)
    with pytest.raises(InputError, match="pass a part"):
        report_of(tmp_path, "x" * 101)


def test_a_missing_file_and_an_empty_folder_are_refused(tmp_path):
    for path in (tmp_path / "absent.log", tmp_path):
        with pytest.raises(InputError, match="check the path"):
            analyze_paths([str(path)])


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (ROOT + "<record>" + "<a>" * 100_000, "nested more than 32"),
        (ROOT + "<record>" + "<a/>" * 100_001, "more than 100,000 elements"),
        (ROOT + "<record><a>" + "x" * (17 << 20), "larger than 16 MiB"),
        (f'<!DOCTYPE a [<!ENTITY e SYSTEM "secret.txt">]>{ROOT}<record>&e;</record>', "entity"),
        (f"{ROOT}<recrd><kind>Precise</kind></recrd></ComputeSanitizerOutput>", "<recrd>"),
    ],
    ids=["deep", "wide", "large", "entity", "no record"],
)
def test_xml_beyond_the_limits_is_not_read(tmp_path, text, reason):
    report = report_of(tmp_path, text)
    assert report.outcome == "inconclusive"
    assert reason in report.gaps[0]


def test_a_log_shows_sources_only_from_below_the_root(tmp_path):
    root = tmp_path / "project"
    root.mkdir()
    (root / "own.cu").write_text("own line\n")
    (tmp_path / "secret.cu").write_text("secret line\n")
    (root / "link.cu").symlink_to(tmp_path / "secret.cu")
    for file in (tmp_path / "secret.cu", "../secret.cu", "link.cu", "own.cu"):
        report = report_of(tmp_path, f"{file}:1: invalid device symbol\n", root)
        assert report.diagnostics[0].location.code == ("own line" if file == "own.cu" else "")
        assert "secret line" not in repr(report)
