import html
import json
import os
import re
import shutil
import subprocess
from dataclasses import replace

import pytest

from cudadiag.model.report import BufferUse, Label
from cudadiag.render import render
from cudadiag.render.buffer_drawing import draw
from tests.render.made_up import (
    BY_OUTCOME,
    FINDINGS,
    FULL,
    MARKUP,
    OVERFLOW,
    at,
    filled_with,
    for_snapshot,
)

# Shows each page in a frame as narrow as a phone, and writes down what the browser made of it.
INSPECTOR = """<!doctype html><meta charset="utf-8">%s<pre id="seen"></pre><script>
onload = () => seen.textContent = JSON.stringify(Object.fromEntries(
  [...document.querySelectorAll("iframe")].map(frame => {
    const page = frame.contentDocument, all = query => [...page.querySelectorAll(query)];
    return [frame.name, {
      title: page.title,
      text: page.body.innerText,
      tags: all("*:not(code)").map(e => [e.tagName, ...e.getAttributeNames()].join(" ")),
      steps: all(".steps b").map(e => e.innerText),
      blamed: all("tr.main:not(.label) th").map(e => e.innerText),
      bars: all("rect").map(e => e.getBoundingClientRect().toJSON()),
      shares: all(".bar").map(e => e.offsetWidth / e.parentNode.offsetWidth),
      loaded: frame.contentWindow.performance.getEntriesByType("resource").length,
      overflows: page.documentElement.scrollWidth > page.documentElement.clientWidth,
    }];
  })));
</script>"""


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    browser = next(filter(shutil.which, ("chromium", "chromium-browser", "google-chrome")), None)
    if browser is None:
        pytest.skip("needs Chromium")
    folder = tmp_path_factory.mktemp("pages")
    reports = BY_OUTCOME | {"markup": filled_with(MARKUP), "plain": filled_with("plain")}
    reports["full"] = replace(FINDINGS, diagnostics=(FULL,))
    for name, report in reports.items():
        (folder / f"{name}.html").write_text(render(report, "html"), "utf-8")
    frames = (f'<iframe width=400 name="{name}" src="{name}.html"></iframe>' for name in reports)
    (folder / "index.html").write_text(INSPECTOR % "".join(frames))
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--allow-file-access-from-files",
        "--dump-dom",
    ] + ["--no-sandbox"] * (os.geteuid() == 0)
    command = [browser, *flags, f"--user-data-dir={folder}/profile", f"file://{folder}/index.html"]
    page = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    return json.loads(html.unescape(re.search('<pre id="seen">(.*?)</pre>', page, re.DOTALL)[1]))


def test_the_browser_shows_the_cause_its_line_and_the_order_of_events(seen):
    page = seen["findings"]
    assert "out-of-bounds" in page["text"]
    assert "data[i] *= 2.0f;" in page["text"]
    assert "reported upstream" in page["text"]
    assert page["blamed"] == ["5", "11"]
    assert page["steps"] == ["allocation", "launch", "access", "innocent"]


def test_the_browser_draws_the_access_just_past_the_buffer(seen):
    buffer, access = seen["findings"]["bars"]
    assert access["left"] == pytest.approx(buffer["right"], abs=1)
    assert 10 < access["width"] < buffer["width"]


def test_the_browser_draws_each_holders_share_of_the_gpu(seen):
    page = seen["full"]
    assert page["shares"] == pytest.approx([0.75, 0.25, 0.5], abs=0.02)
    assert "scale.cu:11 3 buffers" in page["text"]
    assert page["steps"] == []


def test_each_page_says_its_outcome_loads_nothing_and_fits_a_phone(seen):
    assert all(seen[outcome]["title"] == f"cudadiag: {outcome}" for outcome in BY_OUTCOME)
    assert not [name for name, page in seen.items() if page["loaded"] or page["overflows"]]


def test_markup_adds_no_element_or_attribute(seen):
    assert seen["markup"]["tags"] == seen["plain"]["tags"]
    assert "<script>document.title='ran'</script>" in seen["markup"]["text"]


def test_findings(snapshot):
    page = for_snapshot(replace(FINDINGS, diagnostics=FINDINGS.diagnostics[:1]), "html")
    assert "<b>out-of-bounds</b>" in page
    assert '<tr class="main"><th>5</th>' in page
    assert page.partition("</head>")[2] == snapshot


@pytest.mark.parametrize(
    ("cause", "expected"),
    [
        ("use-after-free", "before:allocation before:free before:launch fault:access"),
        ("capture-violation", "before:conflict fault:call"),
        ("shared-race", "before:launch fault:access after:conflict"),
        ("device-assert", "fault:access after:call"),
    ],
)
def test_the_order_of_events(cause, expected):
    roles = [step.partition(":")[2] for step in reversed(expected.split())]
    labels = tuple(Label(role, at(5), "here") for role in roles)
    found = replace(OVERFLOW, cause=cause, labels=labels, consequences=())
    page = render(replace(FINDINGS, diagnostics=(found,)), "html")
    assert " ".join(map(":".join, re.findall(r'<li class="(\w+)"><b>(\w+)', page))) == expected


@pytest.mark.parametrize(
    ("size", "ranges", "kinds", "words"),
    [
        (4000, [(4000, 4001)], ["outside"], "reach 1 byte past its end"),
        (1 << 30, [(-4, 0)], ["outside"], "start 4 bytes before it"),
        (64, [(1 << 34, (1 << 34) + 4)], ["outside"], "17,179,869,124 bytes past"),
        (4096, [(1024, 5120)], ["inside", "outside"], "bytes 1,024 to 5,119"),
        (4096, [(4092, 4096)], ["inside"], "stay inside it"),
        (8, [(-4, 12)], ["outside", "inside", "outside"], "before it and reach"),
        (0, [(0, 4)], ["outside"], "holds 0 bytes"),
    ],
)
def test_every_bar_is_in_sight_and_on_its_side(size, ranges, kinds, words):
    drawing = draw(BufferUse(size, tuple(ranges)))
    buffer = drawing.buffer
    assert [bar.kind for bar in drawing.accesses] == kinds
    assert words in drawing.caption
    assert buffer.width > 25 or not size
    for bar in drawing.accesses:
        middle = bar.left + bar.width / 2
        assert 0 <= bar.left < bar.left + bar.width <= 100.01
        assert (middle < buffer.left) == (bar.start < 0)
        assert (middle > buffer.left + buffer.width) == (bar.start >= size)
