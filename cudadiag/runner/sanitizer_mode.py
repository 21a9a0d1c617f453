"""What the modes that run one of compute-sanitizer's tools share."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cudadiag.cuda.sanitizer_versions import PYTHON_LEAK_FIXED_IN
from cudadiag.model.gaps import GapKind
from cudadiag.recording.tool_files import TEXT_FILE, XML_FILE
from cudadiag.runner.mode import Invocation, Mode, Setup

if TYPE_CHECKING:
    from cudadiag.model.evidence import Evidence
    from cudadiag.model.runs import Run
    from cudadiag.recording.finished_run import FinishedRun
    from cudadiag.recording.folder import Recording


class SanitizerMode(Mode):
    needs_sanitizer = True

    def flags(self, setup: Setup) -> dict[str, str]:
        """The tool's own flags. One that the installed version lacks is left out."""
        return {}

    def invocation(self, setup: Setup) -> Invocation:
        from cudadiag.runner.program_needs import may_capture_graphs
        from cudadiag.runner.sanitizer import sanitizer_command

        sanitizer, injection = setup.sanitizer, setup.injection
        assert sanitizer
        flags = {"--tool": self.name} | self.flags(setup)
        prefix = sanitizer_command(sanitizer, flags, setup.options, setup.folder, injection.tracer)
        # The sanitizer would give the program its full path as argv[0], which makes Open MPI change
        # PATH. `env` keeps the name, but would take one with `=` for a variable.
        starter = [] if "=" in setup.program[0] else ["/usr/bin/env", "--"]
        environment = self.environment(setup, preload=not sanitizer.has("--preload-library"))
        environment |= injection.keeping_empty_variables()
        if sanitizer.version < PYTHON_LEAK_FIXED_IN:
            is_early = may_capture_graphs(setup.program)
            environment["CUDADIAG_HIDE_PYTHON_FROM"] = "start" if is_early else "capture"
        return Invocation(
            [*prefix, *starter, *setup.program], environment, setup.folder / TEXT_FILE
        )

    def gather(self, setup: Setup, run: FinishedRun) -> None:
        from cudadiag.recording.log_limits import shorten_logs, start_of
        from cudadiag.runner.sanitizer import filters_in, keeps_going

        text, xml = start_of(run.folder / TEXT_FILE), start_of(run.folder / XML_FILE)
        run.references.add_sanitizer_logs(text, xml)
        run.needs_calls |= run.references.has_reports
        run.gaps += shorten_logs(run.folder)
        if filters := filters_in(setup.options.sanitizer_args):
            run.gaps.append(GapKind.FILTERED.gap(flags=", ".join(filters)))
        if keeps_going(setup.options):
            run.gaps.append(GapKind.KEPT_GOING.gap())

    def read(self, recording: Recording, run: Run, evidence: Evidence) -> Evidence:
        from cudadiag.recording.sanitizer_evidence import with_sanitizer

        return with_sanitizer(recording, run, evidence)
