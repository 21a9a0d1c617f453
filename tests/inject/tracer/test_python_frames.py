"""Python lines in the trace, for this interpreter and each other one that is installed."""

import os
import sys
from pathlib import Path

import pytest

PROGRAM = """\
import ctypes, threading
driver = ctypes.CDLL("libcuda.so.1")  # calls through it release the GIL
def libérer(value):
    driver.cuMemFree_v2(value)
for value in (1, 2):
    libérer(value)
libérer(3)
threading.Thread(target=libérer, args=(4,)).start()
"""


def interpreters():
    """CUDADIAG_TEST_PYTHONS adds more, separated by colons."""
    found = Path.home().glob(".pyenv/versions/3.*/bin/python")
    others = [str(path) for path in found if int(path.parts[-3].split(".")[1]) >= 8]
    return [
        sys.executable,
        *sorted(others),
        *filter(None, os.environ.get("CUDADIAG_TEST_PYTHONS", "").split(":")),
    ]


@pytest.mark.parametrize("python", interpreters())
def test_each_call_has_its_python_lines(traced, tmp_path, python):
    script = tmp_path / "prögram.py"
    script.write_text(PROGRAM)
    (process,) = traced(command=[python, script]).processes
    stacks = [
        [(f.function, f.line) for f in call.stack if f.file == str(script)]
        for call in process.calls
    ]
    inner = ("libérer", 4)
    assert stacks == [
        [inner, ("<module>", 6)],
        [inner, ("<module>", 6)],
        [inner, ("<module>", 7)],
        [inner],
    ]


@pytest.mark.parametrize("python", interpreters())
def test_a_call_through_c_adds_no_frame(traced, tmp_path, python):
    script = tmp_path / "mapped.py"
    script.write_text(PROGRAM.partition("for value")[0] + "list(map(libérer, [1]))\n")
    (process,) = traced(command=[python, script]).processes
    (call,) = process.calls
    assert [frame.function for frame in call.stack if frame.file] == ["libérer", "<module>"]
