"""Times one workload in several ways on a real GPU.

The host's speed drifts. So the ways take turns at short rounds on the same cores, and a figure is
the median of the rounds' ratios. Equal processes differ too, so each way has several.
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
from statistics import mean, median

from tests.benchmarks.gpu import build
from tests.support import CUDADIAG

WORKLOADS = Path(__file__).with_name("workloads")
RUN = [*CUDADIAG, "run"]
WAYS = {
    "plain": [],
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


class Turns:
    """The workers of one workload."""

    def __init__(self, workload, ways, copies=3):
        self._by_way = {way: [Worker(workload, way) for _ in range(copies)] for way in ways}
        self._all = [worker for copy in zip(*self._by_way.values(), strict=True) for worker in copy]

    def warm_up(self):
        with ThreadPoolExecutor(len(self._all)) as threads:
            list(threads.map(Worker.warm_up, self._all))

    def take(self, rounds):
        for number in range(rounds):
            for worker in self._all[:: 1 if number % 2 else -1]:
                worker.rounds.append(worker.one_round())

    def seconds(self, way):
        """Of each round."""
        return list(map(mean, zip(*(worker.rounds for worker in self._by_way[way]), strict=True)))

    def ratio(self, way):
        pairs = zip(self.seconds(way), self.seconds("plain"), strict=True)
        return median(ours / theirs for ours, theirs in pairs)

    def peak_gibibytes(self, way):
        return self._by_way[way][0].peak_gibibytes()

    def end(self):
        for worker in self._all:
            worker.process.stdin.close()
        assert [worker.process.wait() for worker in self._all] == [0] * len(self._all)
