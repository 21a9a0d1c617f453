"""Test runners and launchers, each with one faulty test or rank, and each with a fixed twin."""

import os
import shlex
import shutil
import subprocess
from dataclasses import dataclass, field

from tests.cases import PROGRAMS
from tests.support import CUDADIAG, RECORDINGS, errors_in

MPIRUN = "mpirun --allow-run-as-root --oversubscribe -n 4"
BUILD = "cmake -S . -B build >/dev/null && cmake --build build >/dev/null"


@dataclass(frozen=True)
class Job:
    """In `script`, RUN stands for `cudadiag run --save DIR`."""

    name: str
    needs: str
    script: str
    answer: dict = field(default_factory=dict)
    fixed: bool = False

    def __str__(self):
        return self.name + "_fixed" * self.fixed

    @property
    def recording(self):
        return RECORDINGS / "jobs" / str(self)

    def run(self, folder, recording):
        shutil.copytree(PROGRAMS / "runners", folder, dirs_exist_ok=True)
        run = shlex.join([*CUDADIAG, "run", "--timeout=120", f"--save={recording}"])
        environment = os.environ | ({"FIXED": "1"} if self.fixed else {})
        script = self.script.replace("RUN", run)
        return subprocess.run(
            script, shell=True, cwd=folder, env=environment, capture_output=True, text=True
        )

    def check(self, report):
        if self.fixed:
            assert report["outcome"] == "clean"
            return
        (found,) = errors_in(report)
        assert report["outcome"] == "findings"
        assert {key: found[key] for key in self.answer} == self.answer


_OVERFLOW = {"cause": "out-of-bounds", "kernel": "fill"}
_FAULTY = [
    (
        "pytest",
        "pytest",
        "RUN -- pytest -q test_kernels.py",
        _OVERFLOW | {"tests": ["test_kernels.py::test_fill[ragged]"]},
    ),
    (
        "ctest",
        "ctest",
        f"{BUILD} && RUN -- ctest --test-dir build",
        _OVERFLOW | {"tests": ["ragged"]},
    ),
    ("around_mpirun", "mpirun", f"RUN -- {MPIRUN} python3 ranks.py", _OVERFLOW | {"ranks": [2]}),
    ("inside_mpirun", "mpirun", f"{MPIRUN} RUN python3 ranks.py", _OVERFLOW | {"ranks": [2]}),
    (
        "torchrun",
        "torchrun",
        "RUN -- torchrun --standalone --nproc-per-node 2 workers.py",
        {"cause": "device-assert", "ranks": [1]},
    ),
]
JOBS = [Job(*job, fixed=fixed) for job in _FAULTY for fixed in (False, True)]
