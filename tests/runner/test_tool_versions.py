"""Flags and variables that depend on a version. The help texts are made up."""

import pytest

from cudadiag.host.sanitizer import Sanitizer
from cudadiag.runner.dump_variables import dump_variables
from cudadiag.runner.options import RunOptions
from cudadiag.runner.sanitizer import sanitizer_command


@pytest.mark.parametrize(
    ("help_text", "words"),
    [
        ("--xml arg (=no)\n--save arg", ["--xml", "yes", "--save"]),
        ("--xml   Emit XML\n--save arg", ["--xml", "--save"]),
        ("--save arg", []),
    ],
)
def test_xml_is_asked_for_as_the_version_wants_it(tmp_path, help_text, words):
    sanitizer = Sanitizer("sanitizer", (2023, 2), help_text)
    command = sanitizer_command(sanitizer, {}, RunOptions(), tmp_path, None)
    assert [word for word in command[1:] if not word.startswith(str(tmp_path))] == words


@pytest.mark.parametrize(
    ("driver", "is_lightweight", "skips_constants"),
    [(12020, True, False), (12050, False, False), (12060, False, True), (13000, False, True)],
)
def test_a_driver_gets_only_dump_flags_that_it_knows(
    tmp_path, driver, is_lightweight, skips_constants
):
    variables = dump_variables(tmp_path, driver)
    flags = variables.get("CUDA_COREDUMP_GENERATION_FLAGS", "")
    assert ("CUDA_ENABLE_LIGHTWEIGHT_COREDUMP" in variables) == is_lightweight
    assert ("skip_global_memory" in flags) != is_lightweight
    assert ("skip_constbank_memory" in flags) == skips_constants
