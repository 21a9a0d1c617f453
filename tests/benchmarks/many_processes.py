"""Memory, disk and time with many processes and call stacks, on the stand-ins and a made-up log."""

import json
import os
import subprocess

from tests.benchmarks.standin_machine import SANITIZER, standin_folder
from tests.many_findings import faulty_kernels
from tests.support import CUDADIAG

GOAL_MB, GOAL_GROWTH = 500, 12
FEW_STACKS, MANY_STACKS = 2000, 20_000


def _diagnose(script, folder):
    """What `run` used to diagnose a shell script whose kernel faults."""
    (folder / "log").write_text(faulty_kernels(1).replace("kernel0", "scale"))
    (folder / "tmp").mkdir(exist_ok=True)
    env = os.environ | {
        "LD_LIBRARY_PATH": str(folder),
        "STANDIN_LOG": str(folder / "log"),
        "TMPDIR": str(folder / "tmp"),
    }
    command = [*CUDADIAG, "run", SANITIZER, "--report=json=report", "sh", "-c", script]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, cwd=folder, env=env, stdout=quiet, stderr=quiet) as process:
        usage = os.wait4(process.pid, 0)[2]
    (found,) = json.loads((folder / "report").read_text())["diagnostics"]
    assert found["kernel"] == "scale"
    return usage


def _repeated(count, command):
    return f"for i in $(seq {count}); do {command}; done"


def measure():
    with standin_folder() as folder:
        peak = _diagnose(_repeated(64, "./load launches 40000"), folder).ru_maxrss / 1024
        yield "64 processes of 40,000 launches: peak memory", f"{peak:.0f} MB", peak <= GOAL_MB
        _diagnose(_repeated(1000, "./load launches 1") + "; du -sm $TMPDIR > disk", folder)
        disk = int((folder / "disk").read_text().split()[0])
        yield "1,000 short processes: disk at the end", f"{disk} MB", disk <= GOAL_MB
        usages = (_diagnose(f"./load stacks {n}", folder) for n in (FEW_STACKS, MANY_STACKS))
        few, many = (usage.ru_utime + usage.ru_stime for usage in usages)
        yield (
            f"Ten times the call stacks ({FEW_STACKS:,} to {MANY_STACKS:,}), in CPU time",
            f"{many / few:.1f} x ({many:.2f} s, {few:.2f} s)",
            many <= GOAL_GROWTH * few,
        )
