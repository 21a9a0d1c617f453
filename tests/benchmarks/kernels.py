"""A test suite under `--tool kernelcheck`, beside a plain `run`, on a real GPU."""

import sys

from tests.benchmarks.gpu import RUN, alternating, timed
from tests.cases import PROGRAMS


def measure(rounds=2):
    program = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "test_triton.py"]
    commands = [[*RUN, "--tool=kernelcheck", *program], RUN + program]
    timed(program, PROGRAMS / "kernels")  # fills Triton's cache
    runs = alternating(commands, PROGRAMS / "kernels", rounds)
    ours, theirs = (min(seconds for seconds, _ in each) for each in runs)
    measured = f"{theirs / ours:.1f} x as fast ({ours:.1f} s, {theirs:.1f} s)"
    yield "a suite of Triton kernels, against plain run", measured, theirs >= 2 * ours
