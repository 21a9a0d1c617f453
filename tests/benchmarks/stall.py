"""What `--stall` adds to `--fast` on a real GPU."""

import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from tests.benchmarks.gpu import FAST, alternating, build

HERE = Path(__file__).parent
STALL = [*FAST, "--stall=30"]
TURNS = 5


def launch_cost(folder):
    program = build(HERE / "launches.cu", folder)
    results = alternating([FAST + program, STALL + program], folder, 1)
    before, after = (float(output.split()[0]) for ((_, output),) in results)
    measured = f"{after - before:+.2f} us ({after:.2f} us, {before:.2f} us)"
    yield "--stall cost for each launch", measured, after - before <= 1


def take_turns(processes):
    for process in processes:
        print(file=process.stdin, flush=True)
        yield float(process.stdout.readline())


def training_cost(folder):
    """Both processes stay alive and take turns, so that drift hits them alike."""
    program = ["python3", str(HERE / "training_turns.py")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "cwd": folder}
    with ExitStack() as stack:
        both = [stack.enter_context(subprocess.Popen(r + program, **pipes)) for r in (FAST, STALL)]
        _warm_up, *turns = (list(take_turns(both)) for _ in range(1 + TURNS))
    before, after = map(median, zip(*turns, strict=True))
    measured = f"{after / before:.3f} x ({after:.3f} s, {before:.3f} s)"
    yield "--stall training loop over --fast", measured, after / before <= 1.02


def measure():
    with tempfile.TemporaryDirectory() as name:
        yield from training_cost(Path(name))
        yield from launch_cost(Path(name))
