import re
from dataclasses import replace
from urllib.parse import unquote

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from cudadiag.render import render
from tests.render.made_up import BY_OUTCOME, FINDINGS, MARKUP, OVERFLOW, filled_with, for_snapshot
from tests.support import SAMPLES, cudadiag


def commands_of(report):
    """Reads the lines as the runner does: a name, properties and a message."""
    commands = []
    for line in render(report, "github").splitlines():
        if match := re.fullmatch(r"\s*::(\S+?)(?: (.*?))?::(.*)", line):
            pairs = (pair.split("=", 1) for pair in match[2].split(","))
            commands.append((match[1], {k: unquote(v) for k, v in pairs}, unquote(match[3])))
    return commands


def test_annotations(snapshot):
    level, properties, message = commands_of(FINDINGS)[0]
    assert level == "error"
    assert properties == {"title": "cudadiag: out-of-bounds", "file": "src/scale.cu", "line": "5"}
    assert message.endswith("\nhelp: add `if (i < count)`")
    assert for_snapshot(FINDINGS, "github") == snapshot


@pytest.mark.parametrize("report", [*BY_OUTCOME.values(), replace(FINDINGS, fail_on="never")])
def test_there_is_an_error_exactly_when_the_run_fails(report):
    assert any(level == "error" for level, _, _ in commands_of(report)) == bool(report.exit_code)


def test_markup_adds_no_command_or_property():
    def shape(text):
        return [(n, list(p), p.get("line")) for n, p, _ in commands_of(filled_with(text))]

    assert shape(MARKUP) == shape("plain")
    assert "100%0A,line=9" in commands_of(filled_with(MARKUP))[0][1]["file"]


def test_job_summary(snapshot):
    summary = for_snapshot(FINDINGS, "job_summary")
    assert "### error: out-of-bounds" in summary
    assert "**Where:** src/scale.cu:5" in summary
    assert summary == snapshot


PIECES = [*"`\\<>[]()*_#|&!- \n", "<b>", "a", "@a", "www.a.b", "<http://a>", "~~", "1."]


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
@example(MARKUP)
def test_the_job_summary_makes_nothing_but_code_of_a_programs_text(text):
    def tags(text):
        page = MarkdownIt("commonmark").enable(["table", "strikethrough"])
        html = page.render(render(filled_with(text), "job_summary"))
        return [tag for tag in re.findall(r"<([^\s>]+)", html) if tag.strip("/") not in ignored]

    ignored = ("code", "pre")
    assert tags(text) == tags("plain")


def test_addresses_and_names_in_the_job_summary_are_not_linked():
    summary = render(filled_with("see https://a.invalid or @someone"), "job_summary")
    assert "see `https://a.invalid` or `@someone`" in summary


def test_a_long_job_summary_stays_under_githubs_limit():
    summary = render(replace(FINDINGS, diagnostics=(OVERFLOW,) * 5000), "job_summary")
    assert len(summary.encode()) < 1 << 20
    assert re.search(r"[\d,]+ more are in the JSON report", summary)


@pytest.mark.parametrize(("format_name", "added"), [("github", True), ("text", False)])
def test_the_job_summary_is_added_to_only_for_this_format(tmp_path, format_name, added):
    summary = tmp_path / "summary.md"
    summary.write_text("earlier step\n")
    log = SAMPLES / "missing_guard.2025.txt"
    cudadiag("analyze", "--format", format_name, log, env={"GITHUB_STEP_SUMMARY": str(summary)})
    assert summary.read_text().startswith("earlier step\n")
    assert ("out-of-bounds" in summary.read_text()) == added
