"""How this check joins the core."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cudadiag.check import Check
from cudadiag.checks.kernels.gaps import KernelGap
from cudadiag.model.coverage import Covered
from cudadiag.runner.mode import Invocation
from cudadiag.runner.native_mode import NativeMode

if TYPE_CHECKING:
    from cudadiag.diagnose.cause import Cause
    from cudadiag.diagnose.incident import Incident
    from cudadiag.host.sanitizer import Sanitizer
    from cudadiag.model.attachment import Attachment
    from cudadiag.model.evidence import Evidence
    from cudadiag.model.gaps import Gap
    from cudadiag.model.machine import Machine, PartStatus
    from cudadiag.model.report import Diagnostic
    from cudadiag.model.runs import Run
    from cudadiag.model.trace import Process
    from cudadiag.read.trace.process import Trace
    from cudadiag.recording.finished_run import FinishedRun
    from cudadiag.recording.folder import Recording
    from cudadiag.runner.mode import Mode, Setup


_SHOWS_SCOPES_FROM = (2026, 1)


class KernelcheckMode(NativeMode):
    name = "kernelcheck"
    subject = "global races"
    covered = NativeMode.covered | Covered.GLOBAL_RACES
    closer_look = "run again without --tool kernelcheck"
    needs_sanitizer_library = True

    def obstacle(self, program: list[str], sanitizer: Sanitizer | None) -> Gap | None:
        from cudadiag.checks.kernels.callbacks import UnavailableError, prepare_callbacks

        assert sanitizer
        try:
            prepare_callbacks(sanitizer)
        except UnavailableError as error:
            return KernelGap.UNAVAILABLE.gap(reason=error)
        return super().obstacle(program, sanitizer)

    def invocation(self, setup: Setup) -> Invocation:
        from cudadiag.checks.kernels.callbacks import prepare_callbacks

        assert setup.sanitizer
        library, cubins = prepare_callbacks(setup.sanitizer)
        for arch, cubin in cubins.items():
            (setup.traces / f"callbacks-{arch}").write_bytes(cubin)
        # The driver writes no core dump beside the sanitizer's library. The tracer still waits for
        # the last kernels, so that a fault in them is seen.
        own = {"CUDADIAG_KERNELCHECK": str(library), "CUDADIAG_AWAIT_KERNELS": "1"}
        return Invocation(setup.program, self.environment(setup, preload=True) | own)

    def read(self, recording: Recording, run: Run, evidence: Evidence) -> Evidence:
        evidence = super().read(recording, run, evidence)
        shows_scopes = recording.manifest.sanitizer_version >= _SHOWS_SCOPES_FROM
        return evidence if shows_scopes else evidence.with_gaps(KernelGap.FLAGS_UNSEEN.gap())


class Kernels(Check):
    name = "kernels"
    mode = KernelcheckMode()

    def machine_status(self, machine: Machine) -> Iterable[PartStatus]:
        from cudadiag.checks.kernels.callbacks import status_on

        return [status_on(machine)]

    def acts_in_python(self, mode: Mode) -> bool:
        return True

    def read_trace(self, trace: Trace, process: Process, traces: Path) -> object | None:
        from cudadiag.checks.kernels.findings import read_results

        return read_results(trace, process, traces)

    def gather(self, run: FinishedRun) -> None:
        from cudadiag.checks.kernels.types import KERNEL_RESULTS

        for results in filter(None, KERNEL_RESULTS.by_process(run)):
            for site in (site for launch in results.findings for site in launch.sites):
                run.references.add(site.stack)

    def attachment(self) -> Attachment[Any]:
        from cudadiag.checks.kernels.types import KERNEL_RESULTS

        return KERNEL_RESULTS

    def causes(self) -> Iterable[Cause]:
        from cudadiag.checks.kernels import global_race

        return [global_race.CAUSE]

    def with_incidents(self, incidents: list[Incident], evidence: Evidence) -> list[Incident]:
        from cudadiag.checks.kernels.incidents import with_checked_launches

        return with_checked_launches(incidents, evidence)

    def gaps(self, incidents: list[Incident], evidence: Evidence) -> Iterable[Gap]:
        from cudadiag.checks.kernels.incidents import coverage_gaps

        return coverage_gaps(evidence)

    def diagnose(self, incident: Incident) -> Diagnostic | None:
        from cudadiag.checks.kernels import (
            freed_block,
            global_race,
            left_view,
            oversized_map,
            wrong_layout,
        )
        from cudadiag.checks.kernels.events import (
            FreedBlock,
            GlobalRace,
            LeftByTensorMap,
            LeftView,
            WrongLayout,
        )

        match event := incident.first:
            case GlobalRace():
                return global_race.diagnose(incident, event)
            case FreedBlock():
                return freed_block.diagnose(incident, event)
            case LeftView():
                return left_view.diagnose(incident, event)
            case LeftByTensorMap():
                return oversized_map.diagnose(incident, event)
            case WrongLayout():
                return wrong_layout.diagnose(incident, event)
        return None
