"""A folder with the stand-in driver and programs that use it."""

import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.support import STANDIN

SANITIZER = f"--sanitizer={STANDIN / 'compute-sanitizer'}"


@contextmanager
def standin_folder():
    builds = {
        "libcuda.so.1": [
            "-shared", "-fPIC", "-Wl,-Bsymbolic,-soname,libcuda.so.1", STANDIN / "driver.c"
        ],
        "client": [STANDIN / "client.c", "libcuda.so.1", "-ldl"],
        "load": ["-g", Path(__file__).with_name("load.c"), "libcuda.so.1"],
    }  # fmt: skip
    with tempfile.TemporaryDirectory() as name:
        for output, inputs in builds.items():
            subprocess.run(["cc", "-pthread", *inputs, "-o", output], cwd=name, check=True)
        yield Path(name)
