"""How this check joins the core."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from cudadiag.check import Check
from cudadiag.model.coverage import Covered
from cudadiag.runner.sanitizer_mode import SanitizerMode

if TYPE_CHECKING:
    from cudadiag.model.attachment import Attachment
    from cudadiag.model.evidence import Evidence
    from cudadiag.model.runs import Run
    from cudadiag.recording.finished_run import FinishedRun
    from cudadiag.recording.folder import Recording


class RacecheckMode(SanitizerMode):
    name = "racecheck"
    subject = "shared races"
    covered = Covered.SHARED_RACES

    def read(self, recording: Recording, run: Run, evidence: Evidence) -> Evidence:
        from cudadiag.checks.racecheck.callers import with_callers

        return with_callers(super().read(recording, run, evidence))


class Racecheck(Check):
    name = "racecheck"
    mode = RacecheckMode()

    def gather(self, run: FinishedRun) -> None:
        if run.references.has_reports:
            from cudadiag.checks.racecheck.callers import gather_callers

            gather_callers(run)

    def attachment(self) -> Attachment[Any]:
        from cudadiag.checks.racecheck.callers import CALLERS

        return CALLERS
