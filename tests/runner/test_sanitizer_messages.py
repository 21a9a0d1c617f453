"""What the sanitizer says of its own check. The messages are made up."""

import pytest


@pytest.mark.parametrize(
    "message",
    ["Warning: This kernel was not instrumented", "A thing that no version has said so far"],
)
def test_a_doubt_or_an_unknown_message_is_never_clean(standin, tmp_path, message):
    log = tmp_path / "log"
    log.write_text(f"========= {message}\n========= \n")
    done = standin.run(standin.client, "init", "work", env={"STANDIN_LOG": str(log)})
    assert (done.returncode, done.report["diagnostics"]) == (3, [])
    assert any(message.removeprefix("Warning: ") in gap for gap in done.report["gaps"])
