"""Text from the program stays text, whichever format shows it."""

import json
import re
import unicodedata

import pytest

from cudadiag.render import FORMATS, render
from cudadiag.render.plain import printable
from tests.render.made_up import MARKUP, filled_with


@pytest.mark.parametrize("format_name", [*FORMATS, "job_summary"])
def test_no_control_character_gets_through(format_name):
    letters = set(render(filled_with(MARKUP), format_name)) - {"\n"}
    assert not [c for c in letters if unicodedata.category(c) in ("Cc", "Cf", "Cs")]


@pytest.mark.parametrize("format_name", sorted(set(FORMATS) - {"github"}))
def test_no_workflow_command_gets_through_wherever_a_line_wraps(format_name):
    words = " ".join(f"{'x' * length} ::error::a ##[error]b" for length in range(60, 80))
    output = render(filled_with(f"{MARKUP} {words}"), format_name)
    assert not re.search(r"^\s*::(?!:)|##\[", output, re.MULTILINE)


def test_json_keeps_the_text_as_it_was():
    output = render(filled_with(MARKUP), "json")
    assert json.loads(output)["diagnostics"][0]["kernel"] == MARKUP
    assert not re.search(r"^\s*::", output, re.MULTILINE)


@pytest.mark.parametrize("code", ["::std::sort(a)", "x = ::errors::count", "a##b[0]", "é → 字"])
def test_ordinary_code_is_left_alone(code):
    assert printable(code) == code
