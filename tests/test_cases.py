"""Every case, replayed from its real recording, and live where there is a GPU."""

import json

import pytest

from cudadiag.pipeline.analysis import analyze_paths
from cudadiag.render import render
from tests.cases import CASES
from tests.support import cudadiag


@pytest.mark.parametrize("case", CASES, ids=str)
def test_replay(case):
    case.check(json.loads(render(analyze_paths([str(case.recording)]), "json")))


@pytest.mark.parametrize("case", CASES, ids=str)
def test_live(gpu, case, tmp_path):
    if gpu.arch != 90:
        pytest.skip("the cases are built for sm_90")
    command = case.build(tmp_path)
    cudadiag(
        "run",
        "--timeout=300",
        "--report=json=report.json",
        *case.options,
        *command,
        cwd=tmp_path,
        timeout=None,
    )
    case.check(json.loads((tmp_path / "report.json").read_text()))
