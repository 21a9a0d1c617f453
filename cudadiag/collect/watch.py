"""Looks at a running program's sanitizer log and traces."""

import mmap
import re
import time
from pathlib import Path

from cudadiag.parse.trace_records import DamagedTraceError, TraceFile

_FINDING = re.compile(
    rb"^={9} (?!COMPUTE-|ERROR SUM|RACECHECK SUM|LEAK SUM|Target app)\S", re.MULTILINE
)
_STUCK_SECONDS = 2.0


class LogWatch:
    """Counts the sanitizer's reports as they are written."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._position = 0
        self.reports = 0

    def has_grown(self) -> bool:
        try:
            with self._path.open("rb") as log:
                log.seek(self._position)
                data = log.read(8 << 20)
        except OSError:
            return False
        whole_lines = data[: data.rfind(b"\n") + 1]
        self._position += len(whole_lines)
        self.reports += len(_FINDING.findall(whole_lines))
        return bool(whole_lines)


class ForkWatch:
    """Notices a child that called CUDA after a fork and, under the sanitizer, never returns."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._ordinary: set[Path] = set()

    def has_stuck_child(self) -> bool:
        return any(map(self._is_stuck, set(self._folder.glob("*.trace")) - self._ordinary))

    def _is_stuck(self, path: Path) -> bool:
        try:
            with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
                trace = TraceFile(data)
                process = next(trace.notes(limit=4096), None)
                if process and not process.words[1]:
                    self._ordinary.add(path)
                    return False
                started = [origin.time / 1e9 for origin in trace.in_flight()]
        except (OSError, ValueError, DamagedTraceError):
            return False  # still being made
        is_alive = bool(process) and Path("/proc", path.name.split("-")[0]).exists()
        return is_alive and any(time.time() - start > _STUCK_SECONDS for start in started)
