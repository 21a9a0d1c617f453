"""Time and memory of `cudadiag analyze` on huge sanitizer logs, made up by repeating a real one."""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support import CUDADIAG, sample

MEGABYTE = 1_000_000
BARE_LOOP = (
    "import sys, time\n"
    "start = time.process_time()\n"
    "for line in open(sys.argv[1]): pass\n"
    "print(time.process_time() - start)"
)


def write_log(path: Path, megabytes: int) -> int:
    """Every record has its own block and address. Returns how many there are."""
    record = sample("missing_guard.2026.txt").decode().split("========= \n")[1]
    record = re.sub(r"in block \(\d+", "in block ({block}", record)
    record = re.sub(r"Access to 0x\w+", "Access to {address:#x}", record)
    record = re.sub(r"is [\d,]+ bytes after", "is {distance:,} bytes after", record)
    base, size = re.search(r"allocation at (\w+) of size ([\d,]+)", record).groups()
    end = int(base, 16) + int(size.replace(",", ""))
    count = megabytes * MEGABYTE // len(record)
    with path.open("w") as log:
        log.write("========= COMPUTE-SANITIZER\n")
        for n in range(count):
            log.write(record.format(block=n, address=end + 4 * n, distance=4 * n + 1))
            log.write("========= \n")
        log.write(f"========= ERROR SUMMARY: {count} errors\n")
    return count


def analyze(path: Path, records: int) -> tuple[float, float]:
    """The whole process's CPU seconds and its peak megabytes."""
    command = [*CUDADIAG, "analyze", "--format", "json", str(path)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        (found,) = json.load(process.stdout)["diagnostics"]
        usage = os.wait4(process.pid, 0)[2]
    assert (found["cause"], found["count"]) == ("out-of-bounds", records), found
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / MEGABYTE


def measure() -> list[tuple[str, str, bool]]:
    """Rows of the figure, what was measured, and whether that meets it."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "sanitizer.log")
        records = write_log(path, 100)
        loop = [sys.executable, "-c", BARE_LOOP, path]
        bare = min(float(subprocess.check_output(loop)) for _ in range(3))
        seconds, peak = min(analyze(path, records) for _ in range(3))
        long_seconds, long_peak = analyze(path, write_log(path, 1000))
    return [
        (
            "`analyze` of a 100 MB sanitizer log, over a bare loop on its lines: at most 20 x",
            f"{seconds / bare:.1f} x ({seconds:.2f} s against {bare:.2f} s of CPU)",
            seconds <= 20 * bare,
        ),
        ("Its peak memory: at most 150 MB", f"{peak:.0f} MB", peak <= 150),
        (
            "The same at 1 GB: linear time and the same memory",
            f"{long_seconds / seconds:.1f} x the time ({long_seconds:.1f} s), {long_peak:.0f} MB",
            long_seconds <= 11 * seconds and long_peak <= 1.1 * peak,
        ),
    ]


if __name__ == "__main__":
    for figure, measured, met in measure():
        print(f"{figure}: {measured}{'' if met else ' (missed)'}")
