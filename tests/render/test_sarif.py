import json
import os
from dataclasses import replace
from pathlib import Path

import jsonschema
import pytest

from cudadiag.model.frames import Location, LogLine
from cudadiag.render import render
from tests.render.made_up import (
    BY_OUTCOME,
    CLEAN,
    FILE,
    FINDINGS,
    MARKUP,
    RACE,
    filled_with,
    for_snapshot,
)
from tests.support import ROOT, SAMPLES, cudadiag

NEARBY_SCHEMA = ROOT.parent / "shared" / "data" / "sarif-schema-2.1.0.json"


def run_of(report):
    (run,) = json.loads(render(report, "sarif"))["runs"]
    return run


def place(location):
    physical = location["physicalLocation"]
    return physical["artifactLocation"]["uri"], physical["region"]["startLine"]


@pytest.fixture(scope="module")
def validator():
    path = Path(os.environ.get("CUDADIAG_SARIF_SCHEMA", NEARBY_SCHEMA))
    if not path.exists():
        pytest.skip("set CUDADIAG_SARIF_SCHEMA to the OASIS schema's file")
    schema = json.loads(path.read_text())
    return jsonschema.validators.validator_for(schema)(schema)


@pytest.mark.parametrize("report", [*BY_OUTCOME.values(), filled_with(MARKUP)])
def test_it_fits_the_schema(validator, report):
    assert not list(validator.iter_errors(json.loads(render(report, "sarif"))))


def test_a_real_log_fits_the_schema_and_names_its_file_in_the_repository(validator, tmp_path):
    (tmp_path / ".git").mkdir()
    (tmp_path / "src").mkdir()
    (tmp_path / "src" / "blamed_later.cu").touch()
    done = cudadiag("analyze", "--format=sarif", SAMPLES / "blamed_later.2025.txt", cwd=tmp_path)
    document = json.loads(done.stdout)
    validator.validate(document)
    (result,) = document["runs"][0]["results"]
    assert result["ruleId"] == "negative-index"
    assert place(result["locations"][0]) == ("src/blamed_later.cu", 5)


def test_findings(snapshot):
    run = run_of(FINDINGS)
    overflow, leak = run["results"]
    (race,) = run["properties"]["excused"]  # as a result, it would be an open alert on GitHub
    assert (overflow["ruleId"], overflow["level"]) == ("out-of-bounds", "error")
    assert place(overflow["locations"][0]) == ("src/scale.cu", 5)
    assert [place(related)[1] for related in overflow["relatedLocations"]] == [5, 12, 11, 13]
    assert overflow["partialFingerprints"] == {"cudadiag/v1": "00000000000000a1"}
    assert race["suppressions"] == [{"kind": "external", "justification": "reported upstream"}]
    assert (leak["level"], leak["suppressions"]) == ("warning", [])
    rules = run["tool"]["driver"]["rules"]
    assert all(rules[result["ruleIndex"]]["id"] == result["ruleId"] for result in run["results"])
    assert rules[0]["help"]["markdown"] == "Guard the index.\n\nUse `if`."
    assert for_snapshot(FINDINGS, "sarif") == snapshot


@pytest.mark.parametrize(
    ("outcome", "successful"),
    [("clean", True), ("findings", True), ("inconclusive", False), ("program-failed", False)],
)
def test_no_results_never_passes_for_success_by_itself(outcome, successful):
    (invocation,) = run_of(BY_OUTCOME[outcome])["invocations"]
    levels = [notice["level"] for notice in invocation["toolExecutionNotifications"]]
    assert invocation["executionSuccessful"] == successful == ("error" not in levels)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"location": Location(FILE, 2)}, ("gpu/src/scale.cu", 2)),
        ({"location": Location("/checkout/a b#é.cu", 2)}, ("a%20b%23%C3%A9.cu", 2)),
        ({"location": Location("javascript:f", 2)}, ("javascript%3Af", 2)),
        ({"location": Location("/usr/include/x.h", 0)}, ("file:///usr/include/x.h", 1)),
        ({"origin": LogLine("job.log", 7)}, ("job.log", 7)),
        ({}, ("scale", 1)),
    ],
)
def test_every_result_has_a_place(changes, expected):
    paths = {FILE: "gpu/src/scale.cu"}
    report = replace(CLEAN, diagnostics=(replace(RACE, **changes),), repository_paths=paths)
    assert place(run_of(report)["results"][0]["locations"][0]) == expected


def test_a_message_holds_no_link_or_placeholder():
    text = run_of(filled_with("[a](1) {0}"))["results"][0]["message"]["text"]
    assert text.startswith(r"\[a\](1) {{0}}")
