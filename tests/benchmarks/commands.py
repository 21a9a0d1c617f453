"""The speed of `explain` and `inspect`: python -m tests.benchmarks.commands [LARGE_LIBRARY]"""

import subprocess
import sys
import time
from pathlib import Path

from cudadiag.host.toolkit import find_program
from tests.support import CUDADIAG

EXPLAIN_GOAL = 1.5
LARGE_LIBRARY = 500_000_000


def _seconds(command):
    start = time.perf_counter()
    done = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=False)
    # 1 is a verdict of `inspect`. Anything else is a failure, whose time means nothing.
    if done.returncode not in ((0, 1) if "inspect" in command else (0,)):
        raise RuntimeError(f"{command} exited {done.returncode}: {done.stderr.decode()}")
    return time.perf_counter() - start


def _best_of(rounds, *commands):
    """The commands take turns, so that other load on the machine hits them alike."""
    times = [[_seconds(command) for command in commands] for _ in range(rounds)]
    return [min(column) for column in zip(*times, strict=True)]


def _explain():
    imports = [sys.executable, "-c", "import click, rich.console"]
    ours, floor = _best_of(15, [*CUDADIAG, "explain", "77"], imports)
    return (
        f"`explain 77`, at most {EXPLAIN_GOAL} x importing click and rich",
        f"{ours * 1000:.0f} ms against {floor * 1000:.0f} ms ({ours / floor:.2f} x)",
        ours <= EXPLAIN_GOAL * floor,
    )


def _inspect(library):
    figure = "`inspect` of a library of 500 MB or more, faster than cuobjdump"
    cuobjdump = find_program("cuobjdump")
    if not cuobjdump or not library or library.stat().st_size < LARGE_LIBRARY:
        return figure, "not measured: it needs cuobjdump and such a library", False
    ours, theirs = _best_of(
        3, [*CUDADIAG, "inspect", library, "--gpu", "sm_90"], [cuobjdump, "-lelf", "-lptx", library]
    )
    size = f"{library.name}, {library.stat().st_size / 1e6:.0f} MB"
    return figure, f"{ours:.2f} s against {theirs:.2f} s ({size})", ours < theirs


def measure(library: Path | None) -> list[tuple[str, str, bool]]:
    """Rows of (figure, measured, met)."""
    return [_explain(), _inspect(library)]


if __name__ == "__main__":
    for row in measure(Path(sys.argv[1]) if sys.argv[1:] else None):
        print(*row[:2], "met" if row[2] else "NOT MET", sep=" | ")
