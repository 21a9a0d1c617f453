"""Reads evidence with the help of the checks."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from cudadiag.checks.registry import CHECKS, MODES
from cudadiag.diagnose import registry
from cudadiag.model.evidence import Evidence
from cudadiag.model.runs import Run
from cudadiag.read.logs.phrasebook import Phrasebook

if TYPE_CHECKING:
    from cudadiag.recording.folder import Recording

PHRASEBOOK = Phrasebook(partial(registry.phrases, CHECKS))


def evidence_of(recording: "Recording", run: Run) -> Evidence:
    from cudadiag.recording.evidence import read_run
    from cudadiag.recording.folder import MANIFEST

    if any(each.tool not in MODES for each in recording.manifest.runs):
        raise recording.damaged(MANIFEST, "it names a tool that this cudadiag does not know")
    mode = MODES[run.tool]
    coverage = mode.coverage([MODES[each.tool] for each in recording.manifest.runs])
    checks = mode.checks_among(CHECKS)
    evidence = read_run(recording, run, coverage, mode.read, checks, PHRASEBOOK)
    return evidence if mode.trusts_output(evidence) else replace(evidence, printed=())
