import re
import subprocess
import sys

import pytest

import cudadiag
from tests.support import ROOT, SAMPLES, STANDIN, line_with

LOG = SAMPLES / "missing_guard.2025.txt"


def test_importing_the_package_loads_nothing_else():
    code = "import sys, cudadiag; print(*(m for m in sys.modules if m.startswith('cudadiag')))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "cudadiag\n"


def test_every_export_exists_and_is_documented():
    manual = (ROOT / "docs" / "api.md").read_text()
    assert all(getattr(cudadiag, name).__name__ == name for name in cudadiag.__all__)
    assert not [name for name in cudadiag.__all__ if not re.search(rf"`{name}\b", manual)]
    assert not hasattr(cudadiag, "absent")


def test_analyze():
    report = cudadiag.analyze(LOG)
    (found,) = report.diagnostics
    assert isinstance(found, cudadiag.Diagnostic)
    assert (report.exit_code, found.cause, found.location.line) == (1, "out-of-bounds", 5)
    assert cudadiag.format_report(report).startswith("error[out-of-bounds]")
    assert cudadiag.analyze(LOG, fail_on="never").exit_code == 0


def test_settings_count_only_when_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cudadiag.toml").write_text('[[suppress]]\nkernel = "scale"\nreason = "known"')
    assert cudadiag.analyze(LOG).outcome == "findings"
    assert cudadiag.analyze(LOG, config="cudadiag.toml").outcome == "clean"


def test_run(standin):
    code = (
        "import cudadiag, sys; report = cudadiag.run(sys.argv[1:], tool='racecheck', timeout=60);"
        "print(*(f'{found.cause}:{found.location.line}' for found in report.diagnostics))"
    )
    command = [sys.executable, "-c", code, standin.client, "init", "overrun"]
    output = subprocess.check_output(command, env=standin.env, text=True, cwd=ROOT)
    assert output.endswith(f"copy-out-of-range:{line_with(STANDIN / 'client.c', '// overrun')}\n")


def test_explain():
    assert cudadiag.explain(700)[0].name == "cudaErrorIllegalAddress"
    assert cudadiag.explain("null-pointer")[0].kind == "cause"


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: cudadiag.run([]), "empty"),
        (lambda: cudadiag.run("./absent"), "not found"),
        (lambda: cudadiag.run("true", tool="memchek"), "no tool memchek"),
        (lambda: cudadiag.run("true", timeout=0), "above 0"),
        (lambda: cudadiag.run("true", sanitizer_args="-x"), "takes a list"),
        (lambda: cudadiag.analyze(), "nothing to analyze"),
        (lambda: cudadiag.analyze(LOG, fail_on="all"), "choose error"),
        (lambda: cudadiag.format_report(cudadiag.Report(), "pdf"), "no format pdf"),
    ],
)
def test_wrong_usage_raises(call, words):
    with pytest.raises(cudadiag.InputError, match=words):
        call()
