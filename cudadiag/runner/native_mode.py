"""What the modes with no sanitizer share: the tracer, and a core dump if the GPU traps a fault."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from cudadiag.model.coverage import Covered
from cudadiag.runner.mode import Invocation, Mode, Setup

if TYPE_CHECKING:
    from cudadiag.model.evidence import Evidence
    from cudadiag.model.runs import Run
    from cudadiag.recording.finished_run import FinishedRun
    from cudadiag.recording.folder import Recording


class NativeMode(Mode):
    covered = Covered.TRAPS | Covered.DRIVER_CALLS
    dumps_cubins = False
    """Whether a core dump is to hold code that can be loaded again."""

    def invocation(self, setup: Setup) -> Invocation:
        from cudadiag.runner.dump_variables import driver_version, dump_variables

        dumps = dump_variables(setup.traces, driver_version(), with_cubins=self.dumps_cubins)
        environment = self.environment(setup, preload=True) | dumps
        # The driver aborts after a GPU core dump. Only the tracer can tell that abort from the
        # program's own, and keep it alone from dumping all of the host's memory.
        return Invocation(setup.program, environment, forbids_core=not setup.injection.tracer)

    def gather(self, setup: Setup, run: FinishedRun) -> None:
        from cudadiag.model.trace import TRAPS
        from cudadiag.runner.core_dumps import collect_dumps

        traps, gaps = collect_dumps(run.traces, run.folder)
        for trap in traps:
            run.references.add(trap.stack)
        run.attach(TRAPS, tuple(traps))
        run.gaps += gaps
        run.needs_calls = True

    def read(self, recording: Recording, run: Run, evidence: Evidence) -> Evidence:
        from cudadiag.recording.trap_evidence import with_traps

        return with_traps(recording, run, replace(evidence, sanitizer_version=()))
