"""How time grows with findings and suppressions, on made-up logs and the stand-in sanitizer."""

import json
import os
import subprocess
from pathlib import Path

from tests.benchmarks.standin_machine import SANITIZER, standin_folder
from tests.many_findings import faulty_kernels, refused_calls
from tests.support import CUDADIAG

FEW, MANY, GOAL = 500, 5000, 12


def _seconds(arguments: list[str], count: int, folder: Path) -> float:
    """The CPU time of a command that must report `count` findings."""
    env = os.environ | {"LD_LIBRARY_PATH": str(folder), "STANDIN_LOG": str(folder / "log")}
    command = [*CUDADIAG, arguments[0], "--report=json=report", *arguments[1:]]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, cwd=folder, env=env, stdout=quiet, stderr=quiet) as process:
        usage = os.wait4(process.pid, 0)[2]
    assert len(json.loads((folder / "report").read_text())["diagnostics"]) == count, command
    return usage.ru_utime + usage.ru_stime


def _suppressions(count: int) -> str:
    patterns = ('kernel = "kernel{}"', 'kernel = "*nel{}"', 'file = "file{}.cu"')
    return "".join(
        f'[[suppress]]\ncause = "out-of-bounds"\n{patterns[n % 3].format(n)}\nreason = "known"\n'
        for n in range(count)
    )


def _times(count: int, folder: Path) -> dict[str, float]:
    run = ["run", SANITIZER, "./client", "init"]
    analyze, baseline = ["analyze", "log"], f"--baseline={count}.json"
    (folder / "settings").write_text(_suppressions(count))
    (folder / "log").write_text(faulty_kernels(count))
    commands = {
        "the faulty kernels, in `run`": run,
        "the faulty kernels, in `analyze`": analyze,
        "the findings, written to a baseline": [*analyze, baseline, "--update-baseline"],
        "the findings, excused by a baseline": [*analyze, baseline],
        "the suppressions, and the findings": [*analyze, "--config=settings"],
    }
    times = {name: _seconds(arguments, count, folder) for name, arguments in commands.items()}
    (folder / "log").write_text(faulty_kernels(FEW))
    times["the suppressions alone"] = _seconds([*analyze, "--config=settings"], FEW, folder)
    (folder / "log").write_text(refused_calls(count))
    times["the refused calls, in `run`"] = _seconds(run, count, folder)
    times["the refused calls, in `analyze`"] = _seconds(analyze, count, folder)
    return times


def measure() -> list[tuple[str, str, bool]]:
    """Rows of the figure, what was measured, and whether that meets it."""
    with standin_folder() as folder:
        few, many = _times(FEW, folder), _times(MANY, folder)
    return [
        (
            f"Ten times {figure} ({FEW:,} to {MANY:,}): at most {GOAL} x the time",
            f"{many[figure] / few[figure]:.1f} x ({many[figure]:.2f} s, {few[figure]:.2f} s)",
            many[figure] <= GOAL * few[figure],
        )
        for figure in few
    ]
