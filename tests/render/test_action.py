"""The GitHub Action, and the workflow that the manual shows."""

import os
import re
import shutil
import subprocess

import pytest

from tests.support import CUDADIAG, ROOT

ACTION = ROOT / ".github" / "actions" / "check"


@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint")
def test_actionlint_accepts_the_action_and_both_workflows(tmp_path):
    shutil.copytree(ROOT / ".github", tmp_path / ".github")
    (tmp_path / ".git").mkdir()
    shown = re.search(r"```yaml\n(.*?)```", (ROOT / "docs" / "ci.md").read_text(), re.DOTALL)[1]
    local = re.sub(r"OWNER/cudadiag(/\S+)@REF", r".\1", shown)
    (tmp_path / ".github" / "workflows" / "manual.yml").write_text(local)
    done = subprocess.run(["actionlint"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")


@pytest.mark.parametrize(
    ("command", "options", "code"),
    [
        ("{client} init work", "", 0),
        ("{client} init && {client} init overrun", "--tool 'racecheck'\n--timeout 60", 1),
        ("true", "--fail-on never", 3),
        ("{client} init fail | cat", "", 4),
    ],
)
def test_the_check_step(standin, tmp_path, command, options, code):
    given = {
        "CHECK_COMMAND": command.format(client=standin.client),
        "CHECK_OPTIONS": options,
        "CHECK_REPORTS": "the reports",
        "GITHUB_OUTPUT": "output",
        "GITHUB_STEP_SUMMARY": "summary",
    }
    step, env = ["bash", ACTION / "check.sh", *CUDADIAG], os.environ | standin.env | given
    done = subprocess.run(step, env=env, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == code
    assert ("\n::error " in done.stderr) == bool(code)
    assert (tmp_path / "output").read_text() == f"exit-code={code}\n"
    assert (tmp_path / "summary").read_text().startswith("## cudadiag: ")
    assert len(os.listdir(tmp_path / "the reports")) == 4
