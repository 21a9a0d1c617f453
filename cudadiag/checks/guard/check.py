"""How this check joins the core."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from cudadiag.check import Check
from cudadiag.checks.guard.gaps import GuardGap
from cudadiag.model.coverage import Covered
from cudadiag.model.options import Option
from cudadiag.runner.native_mode import NativeMode

if TYPE_CHECKING:
    from cudadiag.diagnose.incident import Incident
    from cudadiag.model.attachment import Attachment
    from cudadiag.model.evidence import Evidence
    from cudadiag.model.report import Diagnostic
    from cudadiag.model.runs import Run
    from cudadiag.model.trace import Process
    from cudadiag.read.trace.process import KeptBuffer, Trace
    from cudadiag.recording.finished_run import FinishedRun
    from cudadiag.recording.folder import Recording
    from cudadiag.runner.mode import Mode
    from cudadiag.runner.options import RunOptions


class GuardMode(NativeMode):
    name = "guard"
    is_tool = False
    covered = NativeMode.covered | Covered.EDGES
    limits = tuple(GuardGap)
    closer_look = "run again without --guard"
    demo_cause = "out-of-bounds"
    hindered_by_pools = True
    dumps_cubins = True

    def read(self, recording: Recording, run: Run, evidence: Evidence) -> Evidence:
        from cudadiag.checks.guard.evidence import with_guards

        return with_guards(super().read(recording, run, evidence))

    def trusts_output(self, evidence: Evidence) -> bool:
        return not evidence.coverage.has_gap(GuardGap.GUARD_BROKE_A_CALL)


class Guard(Check):
    name = "guard"
    mode = GuardMode()
    options = (
        Option(
            "guard",
            "switch",
            "As --fast, with unmapped memory beside each buffer, so that the GPU traps an"
            " overflow.",
        ),
        Option(
            "guard_side",
            "choice",
            "Which edge of a buffer touches the unmapped memory.  [default: end]",
            choices=("end", "front"),
            needs="guard",
        ),
    )

    def variables(self, mode: Mode, options: RunOptions) -> dict[str, str]:
        side = options.of_checks.get("guard_side", "end")
        return {"CUDADIAG_GUARD": side}

    def kept_buffers(self, trace: Trace) -> list[KeptBuffer]:
        from cudadiag.checks.guard.records import corrupted_buffers

        return corrupted_buffers(trace)

    def read_trace(self, trace: Trace, process: Process, traces: Path) -> object | None:
        from cudadiag.checks.guard.records import read_guard_result

        return read_guard_result(trace)

    def gather(self, run: FinishedRun) -> None:
        from cudadiag.checks.guard.evidence import suspect_kernels

        results = run.attachments.get(self.name, ())
        assert isinstance(results, tuple)
        run.references.kernels.update(*map(suspect_kernels, run.processes, results))

    def attachment(self) -> Attachment[Any]:
        from cudadiag.checks.guard.types import GUARD_RESULTS

        return GUARD_RESULTS

    def diagnose(self, incident: Incident) -> Diagnostic | None:
        from cudadiag.checks.guard.corruption import corruption_diagnostic

        return corruption_diagnostic(incident)
