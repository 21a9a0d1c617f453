"""Measures every speed and memory figure side by side: `python -m tests.benchmarks`."""

import argparse
from pathlib import Path

from cudadiag.host.driver import probe_driver
from tests.benchmarks import (
    commands,
    gpu,
    guard,
    kernels,
    log_analysis,
    many_findings,
    many_processes,
    modes,
    replay,
    short_runs,
    streams,
)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--library", type=Path, help="a CUDA library of 500 MB or more, for `inspect`")
devices = probe_driver().devices
parts = {
    "commands": lambda: commands.measure(options.library),
    "logs": log_analysis.measure,
    "findings": many_findings.measure,
    "processes": many_processes.measure,
    "gpu": gpu.measure if devices else list,
    "kernels": kernels.measure if devices else list,
    "guard": guard.measure if devices else list,
    "modes": modes.measure if devices else list,
    "replay": replay.measure if devices else list,
    "short": short_runs.measure if devices else list,
    "streams": streams.measure,
}
parser.add_argument("--only", choices=list(parts), action="append")
options = parser.parse_args()

print(f"GPU: {devices[0].name}" if devices else "No GPU: its figures are left out.")
for name in options.only or parts:
    for figure, measured, met in parts[name]():
        print(f"{'met ' if met else 'MISS'}  {figure}: {measured}", flush=True)
