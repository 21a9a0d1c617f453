"""How this check joins the core."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cudadiag.check import Check
from cudadiag.checks.nans.gaps import NanGap
from cudadiag.model.attachment import Attachment
from cudadiag.model.coverage import Covered
from cudadiag.runner.native_mode import NativeMode

if TYPE_CHECKING:
    from cudadiag.diagnose.cause import Cause
    from cudadiag.diagnose.incident import Incident
    from cudadiag.diagnose.triage.finding import Finding
    from cudadiag.model.evidence import Evidence
    from cudadiag.model.gaps import Gap
    from cudadiag.model.report import Diagnostic
    from cudadiag.model.runs import Run
    from cudadiag.model.trace import Process
    from cudadiag.read.trace.process import Trace
    from cudadiag.recording.finished_run import FinishedRun
    from cudadiag.recording.folder import Recording
    from cudadiag.runner.mode import Mode
    from cudadiag.runner.options import RunOptions

_AMONG_OTHER_TOOLS = Attachment("nans-among-other-tools", bool)


class NancheckMode(NativeMode):
    name = "nancheck"
    subject = "NaN"
    covered = NativeMode.covered | Covered.NON_FINITE_VALUES
    limits = tuple(NanGap)
    closer_look = "run again without --tool nancheck"

    def read(self, recording: Recording, run: Run, evidence: Evidence) -> Evidence:
        evidence = super().read(recording, run, evidence)
        has_others = any(each.tool != self.name for each in recording.manifest.runs)
        attachments = {**evidence.attachments, _AMONG_OTHER_TOOLS.name: has_others}
        return replace(evidence, attachments=attachments)


class Nans(Check):
    name = "nans"
    mode = NancheckMode()

    def acts_in_python(self, mode: Mode) -> bool:
        return True

    def variables(self, mode: Mode, options: RunOptions) -> dict[str, str]:
        return {"CUDADIAG_NANCHECK": "1"}

    def read_trace(self, trace: Trace, process: Process, traces: Path) -> object | None:
        from cudadiag.checks.nans.records import read_scans

        return read_scans(trace)

    def gather(self, run: FinishedRun) -> None:
        from cudadiag.checks.nans.kernel_source import refer_to_kernels
        from cudadiag.checks.nans.structs import add_struct_types

        add_struct_types(run)
        refer_to_kernels(run)

    def attachment(self) -> Attachment[Any]:
        from cudadiag.checks.nans.types import SCANS

        return SCANS

    def causes(self) -> Iterable[Cause]:
        from cudadiag.checks.nans.non_finite_value import CAUSE

        return [CAUSE]

    def with_incidents(self, incidents: list[Incident], evidence: Evidence) -> list[Incident]:
        from cudadiag.checks.nans.incidents import with_nans

        return with_nans(incidents, evidence)

    def gaps(self, incidents: list[Incident], evidence: Evidence) -> Iterable[Gap]:
        from cudadiag.checks.nans.incidents import scan_gaps

        return scan_gaps(incidents, evidence)

    def diagnose(self, incident: Incident) -> Diagnostic | None:
        from cudadiag.checks.nans.incidents import NonFinite
        from cudadiag.checks.nans.messages import nan_diagnostic

        if not isinstance(incident.first, NonFinite):
            return None
        found = nan_diagnostic(incident, incident.first)
        # Under `--tool all` nobody asked about NaN, and some tests make it on purpose.
        if found and _AMONG_OTHER_TOOLS.of(incident.evidence):
            return replace(found, severity="warning")
        return found

    def deduplicate(self, findings: list[Finding]) -> list[Finding]:
        from cudadiag.checks.nans.incidents import absorb_faults

        return absorb_faults(findings)
