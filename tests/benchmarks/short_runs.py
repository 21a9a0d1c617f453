"""What a user waits for besides the program, on a real GPU: the start, and the report."""

import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from tests.benchmarks.gpu import RUN, alternating, bare_sanitizer, build, timed
from tests.cases import PROGRAMS

MODES = ["--fast", "--guard", "--tool=streamcheck", "--tool=kernelcheck", "--tool=nancheck"]
MOST_ADDED_SECONDS, MOST_REPORT_SECONDS = 0.25, 2
# It runs its arguments, and then prints the time.
STAMPING = ["sh", "-c", '"$@"; status=$?; date +"ended at %s.%N"; exit $status', "sh"]


def short_program(folder, rounds=7):
    program = build(PROGRAMS / "basic" / "clean.cu", folder)
    baselines = {"plain": program, "bare sanitizer": bare_sanitizer(folder) + program}
    commands = baselines | {way: [*RUN, way, *program] for way in [*MODES, "--tool=memcheck"]}
    runs = dict(zip(commands, alternating(commands.values(), folder, rounds), strict=True))
    for way in [way for way in commands if way not in baselines]:
        assert all("Clean" in output for _, output in runs[way]), runs[way]
        baseline = "plain" if way in MODES else "bare sanitizer"
        ours, theirs = (median(seconds for seconds, _ in runs[each]) for each in (way, baseline))
        measured = f"{ours - theirs:+.2f} s ({ours:.2f} s, {theirs:.2f} s)"
        yield (
            f"{way} on a short program, over {baseline}",
            measured,
            ours - theirs <= MOST_ADDED_SECONDS,
        )


def until_the_report(way, program, folder):
    """The whole time, the part of it after the program's end, and the output."""
    seconds, output = timed([*RUN, way, *STAMPING, *program], folder)
    ended = float(output.partition("ended at ")[2].split()[0])
    return seconds, time.time() - ended, output


def short_processes(folder, count=500):
    (program,) = build(PROGRAMS / "basic" / "clean.cu", folder)
    suite = ["sh", "-c", f"seq {count} | xargs -P8 -n1 {program}"]
    plain, _ = timed(suite, folder)
    ours, report, output = until_the_report("--fast", suite, folder)
    assert "Clean" in output, output
    measured = f"{ours / plain:.2f} x ({ours:.1f} s, {plain:.1f} s); the report took {report:.1f} s"
    yield f"--fast on {count} short processes, 8 at a time", measured, ours <= 1.1 * plain


def crash_in_pytorch(folder):
    program = [sys.executable, str(PROGRAMS / "basic" / "torch_late_fault.py"), "2"]
    for way in ("--fast", "--guard", "--tool=memcheck"):
        _, report, output = until_the_report(way, program, folder)
        assert "error[out-of-bounds]" in output, output
        yield (
            f"{way}, from PyTorch's crash to the report",
            f"{report:.2f} s",
            report <= MOST_REPORT_SECONDS,
        )


def measure():
    with tempfile.TemporaryDirectory() as name:
        for part in (short_program, short_processes, crash_in_pytorch):
            yield from part(Path(name))
