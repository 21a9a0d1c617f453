"""The ways in which a log changes between the program and the bug report."""

import gzip
import json
import textwrap


def each_line(change):
    return lambda text: "".join(f"{change(line, n)}\n" for n, line in enumerate(text.splitlines()))


def cut_at(width):
    return each_line(
        lambda line, _: "\n".join(line[at : at + width] for at in range(0, len(line), width))
    )


def wrapped_at(width):
    options = {"break_long_words": False, "break_on_hyphens": False}
    return each_line(lambda line, _: textwrap.fill(line, width, **options))


def interleaved(text):
    lines = text.splitlines()
    pairs = zip([*lines, "", ""], ["", "", *lines], strict=True)
    return "".join(f"[1,0]<stdout>:{one}\n[1,1]<stdout>:{other}\n" for one, other in pairs)


DAMAGE = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without a mark": lambda text: text.encode("utf-16-be"),
    "gzip": lambda text: gzip.compress(text.encode(), 1),
    "colours": each_line(lambda line, _: f"\x1b[1;31m{line[:12]}\x1b[0m{line[12:]}\x1b[K"),
    "timestamps": each_line(lambda line, n: f"2025-01-02T03:04:05.{n:07}Z {line}"),
    "rank": each_line(lambda line, _: f"[rank3]: {line}"),
    "ctest": each_line(lambda line, _: f"12: {line}"),
    "pytest": each_line(lambda line, _: f"E       {line}"),
    "quoted": each_line(lambda line, _: f"> {line}"),
    "indented": each_line(lambda line, _: f"\t  {line}   "),
    "spaces squeezed": each_line(lambda line, _: " ".join(line.split())),
    "double spaced": each_line(lambda line, _: f"{line}\n"),
    "json lines": each_line(lambda line, _: json.dumps({"log": f"{line}\n", "stream": "stdout"})),
    "progress bar": lambda text: " 10%|█   | 1/10\r 20%|██  | 2/10 [00:01<00:04]" + text,
    "among other output": lambda text: (
        f"{'=' * 20} test session starts {'=' * 20}\n{text}\n{'=' * 9} 1 failed in 2s {'=' * 9}\n"
    ),
    "lower case": str.lower,
    "flattened": lambda text: text.replace("\n", " "),
    "cut at 80": cut_at(80),
    "cut at 60": cut_at(60),
    "cut at 120": cut_at(120),
    "wrapped at 72": wrapped_at(72),
    "wrapped at 100": wrapped_at(100),
    "ranks interleaved": interleaved,
}
