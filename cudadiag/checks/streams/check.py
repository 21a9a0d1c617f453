"""How this check joins the core."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cudadiag.check import Check
from cudadiag.checks.streams.gaps import StreamGap
from cudadiag.model.coverage import Covered
from cudadiag.runner.native_mode import NativeMode

if TYPE_CHECKING:
    from cudadiag.diagnose.cause import Cause
    from cudadiag.diagnose.incident import Incident
    from cudadiag.model.attachment import Attachment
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


class StreamcheckMode(NativeMode):
    name = "streamcheck"
    subject = "stream order"
    covered = NativeMode.covered | Covered.STREAM_ORDER
    limits = tuple(StreamGap)
    closer_look = "run again without --tool streamcheck"

    def read(self, recording: Recording, run: Run, evidence: Evidence) -> Evidence:
        from cudadiag.checks.streams.coverage import order_gaps

        evidence = super().read(recording, run, evidence)
        return evidence.with_gaps(*order_gaps(evidence))


class Streams(Check):
    name = "streams"
    mode = StreamcheckMode()

    def acts_in_python(self, mode: Mode) -> bool:
        return True

    def variables(self, mode: Mode, options: RunOptions) -> dict[str, str]:
        return {"CUDADIAG_STREAMCHECK": "1"}

    def read_trace(self, trace: Trace, process: Process, traces: Path) -> object | None:
        from cudadiag.checks.streams.records import launched_images, read_stream_order

        order = read_stream_order(trace)
        if order is None or not order.pairs:
            return order
        from cudadiag.checks.streams.footprints import with_footprints

        return with_footprints(order, process, launched_images(trace), traces)

    def gather(self, run: FinishedRun) -> None:
        from cudadiag.checks.streams.coverage import lines_of_pairs
        from cudadiag.checks.streams.records import refer_to_early_kernels

        run.references.lines.update(lines_of_pairs(run))
        refer_to_early_kernels(run)

    def attachment(self) -> Attachment[Any]:
        from cudadiag.checks.streams.types import STREAM_ORDERS

        return STREAM_ORDERS

    def causes(self) -> Iterable[Cause]:
        from cudadiag.checks.streams.host_race import CAUSE

        return [CAUSE]

    def with_incidents(self, incidents: list[Incident], evidence: Evidence) -> list[Incident]:
        from cudadiag.checks.streams.conflicts import conflicts

        return [*incidents, *conflicts(evidence)]

    def gaps(self, incidents: list[Incident], evidence: Evidence) -> Iterable[Gap]:
        from cudadiag.checks.streams.conflicts import undecided_orders

        return undecided_orders(incidents)

    def diagnose(self, incident: Incident) -> Diagnostic | None:
        from cudadiag.checks.streams import host_race
        from cudadiag.checks.streams.early_start import early_start_diagnostic
        from cudadiag.checks.streams.events import Conflict
        from cudadiag.checks.streams.messages import conflict_diagnostic
        from cudadiag.checks.streams.missing_edge import missing_edge_diagnostic
        from cudadiag.diagnose.causes import stream_race

        if isinstance(incident.first, Conflict):
            pair, _, later, _ = incident.first.shown
            unordered = missing_edge_diagnostic if later.access.is_branch else conflict_diagnostic
            describe = early_start_diagnostic if pair.is_early else unordered
            return describe(incident, incident.first, stream_race.CAUSE)
        return host_race.diagnose(incident)
