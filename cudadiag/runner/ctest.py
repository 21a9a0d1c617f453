"""Tells which CTest test started a process."""

import itertools
import json
import os
import subprocess
from dataclasses import replace

from cudadiag.model.trace import Process

Command = tuple[str, ...]


def _is_ctest(command: Command) -> bool:
    return os.path.basename(command[0]) == "ctest"


def _tests(ctest: Command) -> list[tuple[str, Command]]:
    """CTest does not tell a test its name, but it lists every test's command."""
    selecting = ("--test-dir", "--preset", "-C", "--build-config")
    pairs = itertools.pairwise(ctest)
    options = [part for pair in pairs if pair[0] in selecting for part in pair]
    options += [part for part in ctest if part.startswith(tuple(f"{flag}=" for flag in selecting))]
    try:
        command = [ctest[0], *options, "--show-only=json-v1"]
        listing = json.loads(
            subprocess.run(command, capture_output=True, timeout=60, check=True).stdout
        )
        return [(test["name"], tuple(test.get("command", ()))) for test in listing["tests"]]
    except (OSError, ValueError, KeyError, subprocess.SubprocessError):
        return []


def _runs(test: Command, started: Command) -> bool:
    # An interpreter puts its own name and options before a script's command.
    return bool(test) and any(
        started[skip + 1 :] == test[1:]
        and os.path.realpath(started[skip]) == os.path.realpath(test[0])
        for skip in range(min(3, len(started)))
    )


def name_tests(processes: list[Process]) -> list[Process]:
    """The processes, each with its test's name if CTest started it."""
    listings: dict[Command, list[tuple[str, Command]]] = {}
    named = []
    for process in processes:
        lineage = (process.command, *process.ancestors)
        ctest = next(filter(_is_ctest, process.ancestors), None)
        if ctest and ctest not in listings:
            listings[ctest] = _tests(ctest)
        tests = listings[ctest] if ctest else []
        names = [name for name, test in tests if any(_runs(test, command) for command in lineage)]
        # Other commands' arguments are not this program's evidence, and may be private.
        named.append(replace(process, test=" or ".join(names), ancestors=()))
    return named
