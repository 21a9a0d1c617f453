"""Bounds what is read and kept of the logs that a run has just written."""

import os
from pathlib import Path

from cudadiag.model.gaps import Gap, GapKind
from cudadiag.recording.folder import MAX_FILE_BYTES
from cudadiag.recording.tool_files import TEXT_FILE, XML_FILE

_MAX_SCANNED_BYTES = 32 << 20
_SUMMARY_BYTES = 1 << 16


def start_of(path: Path) -> str:
    try:
        with path.open(errors="replace") as file:
            return file.read(_MAX_SCANNED_BYTES)
    except OSError:
        return ""


def shorten_logs(folder: Path) -> list[Gap]:
    """Cuts the logs to what a recording may hold, which matters with no print limit."""
    text, xml = folder / TEXT_FILE, folder / XML_FILE
    if xml.exists() and xml.stat().st_size > MAX_FILE_BYTES:
        xml.unlink()  # the text has the same findings
    if not text.exists() or text.stat().st_size <= MAX_FILE_BYTES:
        return []
    with text.open("r+b") as file:
        file.seek(-_SUMMARY_BYTES, os.SEEK_END)
        ending = file.read()
        file.seek(MAX_FILE_BYTES - _SUMMARY_BYTES)
        file.write(ending)
        file.truncate()
    return [GapKind.LOG_TOO_LONG.gap(megabytes=MAX_FILE_BYTES >> 20)]
