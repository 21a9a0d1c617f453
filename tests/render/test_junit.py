from dataclasses import replace

import pytest
from junitparser import Error, Failure, JUnitXml, Skipped

from cudadiag.render import render
from tests.render.made_up import BY_OUTCOME, FINDINGS, MARKUP, filled_with, for_snapshot


def cases_of(report):
    (suite,) = JUnitXml.fromstring(render(report, "junit").encode())
    stated = suite.tests, suite.failures, suite.errors, suite.skipped
    suite.update_statistics()
    assert stated == (suite.tests, suite.failures, suite.errors, suite.skipped)
    return list(suite)


def results_of(report):
    return [type(case.result[0]) if case.result else None for case in cases_of(report)]


def test_findings(snapshot):
    (failure,) = cases_of(FINDINGS)[0].result
    assert failure.type == "out-of-bounds"
    assert failure.text.startswith("src/scale.cu:5: ")
    assert for_snapshot(FINDINGS, "junit") == snapshot


@pytest.mark.parametrize(
    ("report", "results"),
    [
        (BY_OUTCOME["clean"], [None]),
        (BY_OUTCOME["inconclusive"], [Error]),
        (BY_OUTCOME["program-failed"], [Failure]),
        (FINDINGS, [Failure, Skipped, None]),
        (replace(FINDINGS, fail_on="warning"), [Failure, Skipped, Failure]),
        (replace(FINDINGS, fail_on="never"), [None, Skipped, None, None]),
        (replace(FINDINGS, fail_on="never", complete=False), [None, Skipped, None, Error]),
    ],
)
def test_the_cases_agree_with_the_exit_code(report, results):
    assert results_of(report) == results
    assert bool({Failure, Error} & set(results)) == bool(report.exit_code)


def test_an_inconclusive_run_says_why():
    (error,) = cases_of(BY_OUTCOME["inconclusive"])[0].result
    assert "no GPU is visible" in error.text
    assert "Nothing ran." in error.text


def test_markup_stays_text():
    assert results_of(filled_with(MARKUP)) == [Failure, Skipped, Error]
    assert "<script>" in cases_of(filled_with(MARKUP))[0].result[0].message
