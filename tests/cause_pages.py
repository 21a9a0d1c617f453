"""Writes docs/causes from the text that `explain` shows: `python -m tests.cause_pages`."""

from cudadiag.diagnose.catalogue import cause_names, explanation
from tests.support import ROOT

FOLDER = ROOT / "docs" / "causes"
NOTICE = "<!-- Generated from cudadiag/diagnose/causes by `python -m tests.cause_pages`. -->\n"


def pages():
    causes = [explanation(name) for name in cause_names()]
    rows = "".join(f"| [`{page.cause}`]({page.cause}.md) | {page.title} |\n" for page in causes)
    index = (
        "# Causes\n\n`cudadiag explain CAUSE` shows the same text.\n\n| Cause | Meaning"
        f" |\n|---|---|\n{rows}"
    )
    texts = {
        f"{page.cause}.md": f"# `{page.cause}`: {page.title}\n\n{page.text}\n" for page in causes
    }
    return {name: NOTICE + text for name, text in (texts | {"README.md": index}).items()}


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for name, text in pages().items():
        (FOLDER / name).write_text(text)
