"""Replays the launch that trapped in one process, and saves it if that was asked for."""

import tempfile
from dataclasses import replace
from pathlib import Path

from cudadiag.checks.replay.handover import Handover
from cudadiag.checks.replay.jobs import Outcome, ReplayJob
from cudadiag.checks.replay.planning import Planner
from cudadiag.checks.replay.saving import Saving
from cudadiag.checks.replay.suspects import find_suspects
from cudadiag.checks.replay.trapped_code import TrappedCode
from cudadiag.checks.replay.types import BadAccesses, Miss, Replay, ReplayError
from cudadiag.checks.replay.worker_process import Worker
from cudadiag.host.sanitizer import Sanitizer, SanitizerUnavailableError, find_sanitizer
from cudadiag.model.trace import Process, Trap
from cudadiag.recording.finished_run import FinishedRun
from cudadiag.recording.tool_files import DUMP_SUFFIX


def _sanitizer_command(sanitizer: Sanitizer, log: Path) -> list[str]:
    """A fault must end only its kernel, since the worker launches it many times."""
    flags = {
        "--log-file": str(log).replace("%", "%%"),
        "--destroy-on-device-error": "kernel",
        "--print-limit": "0",
        "--show-backtrace": "no",
        "--check-tensor-ops": "yes",
        "--launch-timeout": "0",
    }
    return [
        sanitizer.path,
        *(part for pair in flags.items() if sanitizer.has(pair[0]) for part in pair),
    ]


class Crash:
    """Each method raises `ReplayError`, as making one does."""

    def __init__(
        self, run: FinishedRun, trap: Trap, process: Process, handover: Handover, worker: Worker
    ) -> None:
        self._process, self._worker = process, worker
        name = f"{process.pid}{DUMP_SUFFIX}"
        dump = run.folder / name if (run.folder / name).exists() else run.traces / name
        self._code = TrappedCode(dump, trap)
        self._suspects = find_suspects(trap, process, self._code, handover.uploads)
        self._planner = Planner(self._suspects, process, self._code, handover)
        self._pages, self._device = self._planner.pages(), self._planner.device()
        self.suspect = self._suspects[0]
        """The launch that faulted, as far as is known."""

    def _outcome(self, sanitizer: Sanitizer, seconds: float) -> Outcome:
        folder = Path(tempfile.mkdtemp(dir=self._worker.traces))
        code, log = folder / "kernel.cubin", folder / "sanitizer.txt"
        code.write_bytes(self._code.cubin)
        job = ReplayJob(
            self._device, self._pages, str(code), str(log), self._code.site,
            self._planner.candidates(),
        )  # fmt: skip
        return self._worker.run(job, seconds, _sanitizer_command(sanitizer, log))

    def replay(self, choice: str | None, seconds: float) -> Replay:
        """`choice` is the user's, of a sanitizer."""
        try:
            outcome = self._outcome(find_sanitizer(choice), seconds)
        except SanitizerUnavailableError as error:
            raise ReplayError(str(error)) from error
        suspect, accesses = self._suspects[outcome.candidate], outcome.accesses
        assert accesses
        if accesses.problem == "out of bounds" and any(
            self._planner.lost_memory_at(miss.address, accesses.size, suspect)
            for miss in accesses.misses
        ):
            raise ReplayError("it uses memory that did not outlast the process")
        self.suspect = suspect
        launches = tuple((c.sequence, c.launch.captured) for c in suspect.calls if c.launch)
        replay = Replay(self._process.pid, "", launches, accesses, outcome.value)
        if outcome.stray_read is None:
            return replay
        return self._as_stray_read(replay, accesses.misses[0], outcome.stray_read)

    def _as_stray_read(self, replay: Replay, trapped: Miss, address: int) -> Replay:
        """The fault is then that of the read, which a plain run would have reported."""
        inputs = self._planner.inputs(self.suspect)
        buffer = min(inputs, key=lambda span: max(span.start - address, address - span.end))
        read = self._code.load_from(buffer, self.suspect.launch.arguments)
        if read is None:
            raise ReplayError("the address depends on something that was read beyond a buffer")
        size = read.instruction.size
        miss = replace(trapped, address=address // size * size)
        text = "a read beside a buffer"
        accesses = BadAccesses(text, "access", "global", "read", size, "out of bounds", (miss,))
        return replace(replay, accesses=accesses, earlier_read=read)

    def start_saving(self, saving: Saving) -> None:
        suspect = self.suspect
        saving.copy(
            self._worker, self._device, self._planner.pages_at(suspect, self._pages),
            self._code.cubin, suspect.launch.arguments, suspect.variables,
            follows_pointers=self._code.follows_pointers,
        )  # fmt: skip

    def finish_saving(self, saving: Saving) -> None:
        call = self.suspect.calls[0] if self.suspect.calls else None
        saving.finish(
            "after the fault", self._code.kernel, self.suspect.launch, call, self._process
        )
