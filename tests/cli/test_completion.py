"""Completion, in the shells themselves."""

import os
import shlex
import shutil
import subprocess
import sys

import pytest

from tests.support import ROOT

# What each shell does when Tab is pressed after `cudadiag run --fail-on w`. Zsh completes only
# on a terminal, so there the function that would show the matches prints them.
PRESS_TAB = {
    "bash": """eval "$(_CUDADIAG_COMPLETE=bash_source cudadiag)"
        COMP_WORDS=(cudadiag run --fail-on w) COMP_CWORD=3
        _cudadiag_completion cudadiag; echo "${COMPREPLY[@]}"
    """,
    "zsh": """compdef() { : }; compadd() { print -l -- ${(P)argv[-1]} }
        eval "$(_CUDADIAG_COMPLETE=zsh_source cudadiag)"
        words=(cudadiag run --fail-on w) CURRENT=4
        _cudadiag_completion
    """,
    "fish": """_CUDADIAG_COMPLETE=fish_source cudadiag | source
        complete --do-complete "cudadiag run --fail-on w"
    """,
}


@pytest.mark.parametrize("shell", PRESS_TAB)
def test_a_shell_completes_an_options_value(shell, tmp_path):
    if not shutil.which(shell):
        pytest.skip(f"needs {shell}")
    code = "from cudadiag.cli import main; main(prog_name='cudadiag')"
    script = tmp_path / "cudadiag"
    script.write_text(f'#!/bin/sh\nexec {shlex.join([sys.executable, "-c", code])} "$@"\n')
    script.chmod(0o755)
    env = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "HOME": str(tmp_path)}
    output = subprocess.check_output([shell, "-c", PRESS_TAB[shell]], env=env, text=True, cwd=ROOT)
    assert output.split() == ["warning"]
