"""How this check joins the core."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cudadiag.check import Check
from cudadiag.checks.initcheck.gaps import InitcheckGap
from cudadiag.model.coverage import Covered
from cudadiag.runner.sanitizer_mode import SanitizerMode

if TYPE_CHECKING:
    from cudadiag.diagnose.triage.finding import Finding
    from cudadiag.model.evidence import Evidence
    from cudadiag.model.gaps import Gap
    from cudadiag.model.runs import Run
    from cudadiag.model.trace import Process
    from cudadiag.recording.finished_run import FinishedRun
    from cudadiag.recording.folder import Recording
    from cudadiag.runner.mode import Mode, Setup
    from cudadiag.runner.options import RunOptions

_ADDRESS_SPACE = "--initcheck-address-space"
# Earlier versions have the flag, but their release notes list false reports on shared memory.
_CHECKS_SHARED = (2026, 2, 1)


def _can_check_shared(setup: Setup) -> bool:
    return setup.sanitizer is not None and setup.sanitizer.version >= _CHECKS_SHARED


def _checks_shared(setup: Setup) -> bool:
    from cudadiag.checks.initcheck.shared_memory import should_check_shared

    return _can_check_shared(setup) and should_check_shared(setup.program)


class InitcheckMode(SanitizerMode):
    name = "initcheck"
    subject = "unwritten memory"
    covered = Covered.UNINITIALIZED_READS
    hindered_by_pools = True

    def flags(self, setup: Setup) -> dict[str, str]:
        return {_ADDRESS_SPACE: "all"} if _checks_shared(setup) else {}

    def gather(self, setup: Setup, run: FinishedRun) -> None:
        super().gather(setup, run)
        run.needs_calls |= not _checks_shared(setup)  # to name the kernels that have some

    def unchecked(self, setup: Setup, processes: list[Process]) -> list[Gap]:
        from cudadiag.cuda.kernels import kernels_with_shared_memory

        kernels = kernels_with_shared_memory(processes)
        is_chosen = any(word.startswith(_ADDRESS_SPACE) for word in setup.options.sanitizer_args)
        if not kernels or is_chosen or _checks_shared(setup):
            return []
        if _can_check_shared(setup):
            return [InitcheckGap.SHARED_UNCHECKED.gap(kernel=min(kernels))]
        return [InitcheckGap.SHARED_UNSUPPORTED.gap()]

    def read(self, recording: Recording, run: Run, evidence: Evidence) -> Evidence:
        from cudadiag.checks.initcheck.shared_memory import without_library_reads

        return without_library_reads(super().read(recording, run, evidence))


class Initcheck(Check):
    name = "initcheck"
    mode = InitcheckMode()

    def variables(self, mode: Mode, options: RunOptions) -> dict[str, str]:
        return {"CUDADIAG_INITCHECK": "1"}

    def gather(self, run: FinishedRun) -> None:
        if run.references.addresses:
            from cudadiag.checks.initcheck.buffers import kernels_given_reported_buffers

            run.references.kernels.update(kernels_given_reported_buffers(run))

    def deduplicate(self, findings: list[Finding]) -> list[Finding]:
        from cudadiag.checks.initcheck.buffers import join_readers

        return join_readers(findings)
