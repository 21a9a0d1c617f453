"""How this check joins the core."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cudadiag.check import Check
from cudadiag.checks.fast.gaps import FastGap
from cudadiag.model.options import Option
from cudadiag.runner.native_mode import NativeMode

if TYPE_CHECKING:
    from cudadiag.model.evidence import Evidence
    from cudadiag.model.runs import Run
    from cudadiag.recording.folder import Recording


class FastMode(NativeMode):
    name = "fast"
    is_tool = False
    limits = tuple(FastGap)
    closer_look = "run again without --fast"

    def read(self, recording: Recording, run: Run, evidence: Evidence) -> Evidence:
        return super().read(recording, run, evidence.with_gaps(FastGap.ONLY_TRAPS.gap()))


class Fast(Check):
    name = "fast"
    mode = FastMode()
    options = (
        Option(
            "fast",
            "switch",
            "Run at native speed, with no sanitizer; only faults that the GPU traps are seen.",
        ),
    )
