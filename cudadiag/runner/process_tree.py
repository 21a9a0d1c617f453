"""Finds and ends all the processes of one run."""

import contextlib
import os
import time

import psutil

from cudadiag.runner.injection import MARKER

_SANITIZER_PARTS = ("compute-sanitiz", "TreeLauncher")
_GONE = (psutil.Error, OSError)


def _is_running(process: psutil.Process) -> bool:
    with contextlib.suppress(*_GONE):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


class ProcessTree:
    """A process and its descendants. A daemon that left the family still carries `marker`."""

    def __init__(self, pid: int, marker: str, *, under_sanitizer: bool) -> None:
        self._root = psutil.Process(pid)
        self._marker = marker
        self._under_sanitizer = under_sanitizer
        self._seen = {self._root}

    def _is_marked(self, process: psutil.Process) -> bool:
        with contextlib.suppress(*_GONE):
            is_younger = process.create_time() >= self._root.create_time()
            return is_younger and process.environ().get(MARKER) == self._marker
        return False

    def members(self, *, search_strays: bool = False) -> list[psutil.Process]:
        with contextlib.suppress(*_GONE):
            self._seen.update(self._root.children(recursive=True))
        if search_strays:
            others = (process for process in psutil.process_iter() if process.pid != os.getpid())
            self._seen.update(filter(self._is_marked, others))
        self._seen = set(filter(_is_running, self._seen))
        return list(self._seen)

    def _is_sanitizer(self, process: psutil.Process) -> bool:
        with contextlib.suppress(*_GONE):
            is_part = process == self._root or process.name().startswith(_SANITIZER_PARTS)
            return self._under_sanitizer and is_part
        return False

    def program(self, *, search_strays: bool = False) -> list[psutil.Process]:
        """The members that are the user's, not the sanitizer's."""
        return [p for p in self.members(search_strays=search_strays) if not self._is_sanitizer(p)]

    def _wait(self, processes: list[psutil.Process], seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while any(map(_is_running, processes)) and time.monotonic() < deadline:
            time.sleep(0.02)

    def end(self) -> None:
        """Ends the program before the sanitizer, which then has time to write what it found."""
        for signal_name, seconds in (("terminate", 2), ("kill", 1)):
            program = self.program(search_strays=True)
            for process in program:
                with contextlib.suppress(*_GONE):
                    getattr(process, signal_name)()
            self._wait(program, seconds)
        self._wait(self.members(), 3)
        for _ in range(5):  # a process may fork while we kill it
            members = self.members(search_strays=True)
            if not members:
                return
            for process in members:
                with contextlib.suppress(*_GONE):
                    process.kill()
            self._wait(members, 1)
