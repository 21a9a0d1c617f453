"""Times one workload in several ways on a real GPU.

The host's speed drifts. So each way is one process, they take turns at short rounds on the same
cores, and a figure is the median of the rounds' ratios.
"""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from statistics import median

from tests.benchmarks.gpu import build
from tests.support import CUDADIAG

WORKLOADS = Path(__file__).with_name("workloads")
RUN = [*CUDADIAG, "run"]
WAYS = {
    "plain": [],
    "plain again": [],
    "detect_anomaly": ["env", "DETECT_ANOMALY=1"],
    "--guard with no replay": ["env", "CUDADIAG_REPLAY_SECONDS=0", *RUN, "--guard"],
}
THREADS = {"launches": "1", "threaded_launches": "8"}
CORES = {"threaded_launches": 8, "jax_training": 4}


@cache
def launching_program():
    folder = Path(tempfile.mkdtemp())
    return folder / build(WORKLOADS / "launches.cu", folder)[0]


def command_of(workload):
    if workload in THREADS:
        return [launching_program(), THREADS[workload]]
    if (script := WORKLOADS / f"{workload}.py").exists():
        return [sys.executable, script]
    return [sys.executable, WORKLOADS / "in_pytorch.py", workload]


class Worker:
    """`way` is one of `WAYS`, or options of `run`."""

    def __init__(self, workload, way):
        command = [*WAYS.get(way, [*RUN, *way.split()]), *command_of(workload)]
        self.cores = sorted(os.sched_getaffinity(0))[-CORES.get(workload, 2) :]
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        self.pid, self.rounds = None, []

    def warm_up(self):
        self.pid = int(self.process.stdout.readline())
        self.one_round()
        for thread in Path(f"/proc/{self.pid}/task").iterdir():
            with suppress(ProcessLookupError):
                os.sched_setaffinity(int(thread.name), self.cores)

    def one_round(self):
        print(file=self.process.stdin, flush=True)
        return float(self.process.stdout.readline())

    def peak_gibibytes(self):
        """Asking the driver for the memory slows the program, so this round is not timed."""
        import pynvml

        pynvml.nvmlInit()
        gpu, peak = pynvml.nvmlDeviceGetHandleByIndex(0), 0
        with ThreadPoolExecutor(1) as thread:
            running = thread.submit(self.one_round)
            while True:
                users = pynvml.nvmlDeviceGetComputeRunningProcesses(gpu)
                peak = max([peak, *(user.usedGpuMemory for user in users if user.pid == self.pid)])
                if running.done():
                    break
                time.sleep(0.01)
        return peak / (1 << 30)

    def ratio_to(self, other):
        pairs = zip(self.rounds, other.rounds, strict=True)
        return median(ours / theirs for ours, theirs in pairs)


class Turns(dict):
    """The workers of one workload, by way."""

    def __init__(self, workload, ways):
        super().__init__({way: Worker(workload, way) for way in ways})

    def warm_up(self):
        with ThreadPoolExecutor(len(self)) as threads:
            list(threads.map(Worker.warm_up, self.values()))

    def take(self, rounds):
        for number in range(rounds):
            for worker in list(self.values())[:: 1 if number % 2 else -1]:
                worker.rounds.append(worker.one_round())

    def end(self):
        for worker in self.values():
            worker.process.stdin.close()
        assert [worker.process.wait() for worker in self.values()] == [0] * len(self)
