"""What each launch was given, in the user's names and types."""

from pathlib import Path

from cudadiag.model.evidence import Evidence, Run
from cudadiag.model.gaps import Gap
from cudadiag.model.trace import Process
from cudadiag.recording.folder import Recording
from cudadiag.recording.mentions import Mentions


def gather(traces: Path, folder: Path, processes: list[Process], mentions: Mentions) -> list[Gap]:
    return []


def read(recording: Recording, run: Run, evidence: Evidence) -> Evidence:
    return evidence
