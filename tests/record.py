"""Records the cases on a real GPU: `python -m tests.record [--fast] [GROUP or NAME]...`.

The recordings are the tools' own output, with this machine's paths replaced by neutral ones.
"""

import argparse
import gzip
import os
import shutil
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.cases import CASES
from tests.support import RECORDINGS, ROOT, cudadiag

NEUTRAL_FOLDER = "/home/user/app"


def make_neutral(recording, folder):
    replacements = {
        str(folder): NEUTRAL_FOLDER,
        sys.prefix: "/home/user/venv",
        str(ROOT): "/home/user/cudadiag",
        "/usr/local/nvidia/lib64": "/usr/lib/x86_64-linux-gnu",
        f"{Path.home()}/": "/home/user/",
    }
    for path in recording.rglob("*"):
        if path.suffix in (".gz", ".json"):
            data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
            for old, new in replacements.items():
                data = data.replace(old.encode(), new.encode())
            path.write_bytes(gzip.compress(data, mtime=0) if path.suffix == ".gz" else data)
        elif path.suffix == ".gpucore":
            path.unlink()  # large, and what was read from it is kept beside it


def record(case, fast, timeout):
    destination = RECORDINGS / "fast" / case.name if fast else case.recording
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        try:
            command = case.build(folder)
        except Exception as error:
            return f"{case}: not built: {getattr(error, 'stderr', error)}"
        shutil.rmtree(destination, ignore_errors=True)
        options = ["--fast"] if fast else case.options
        started = time.monotonic()
        done = cudadiag(
            "run",
            "--timeout",
            timeout,
            "--save",
            destination,
            *options,
            *command,
            cwd=folder,
            timeout=None,
        )
        make_neutral(destination, folder)
    trouble = (
        f"\n{done.stderr[-1500:]}"
        if "cudadiag/" in done.stderr and "Traceback" in done.stderr
        else ""
    )
    return f"{case}: exit {done.returncode} in {time.monotonic() - started:.0f} s{trouble}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--fast", action="store_true")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--timeout", type=float, default=120)
    options = parser.parse_args()
    cases = [
        case for case in CASES if not options.names or {case.group, case.name} & set(options.names)
    ]
    cases.sort(key=lambda case: not case.file_name.endswith(".py"))  # the slow ones first
    with ThreadPoolExecutor(options.jobs) as pool:
        for line in pool.map(lambda case: record(case, options.fast, options.timeout), cases):
            print(line, flush=True)


if __name__ == "__main__":
    main()
