"""What the Python hook says that it could not do."""

from pathlib import Path

from cudadiag.model.gaps import Gap, GapKind
from cudadiag.model.trace import Process
from cudadiag.recording.log_limits import start_of

_NO_HOOK = "cudadiag's start-up hook did not run, as under `python -I` or outside Python"


def _gap(note: str, subject: str, detail: str) -> Gap:
    if note == "pool-on":
        return GapKind.POOL_ON.gap(framework=subject, reason=detail)
    if note == "pool-step-failed":
        return GapKind.POOL_STEP_FAILED.gap(framework=subject, error=detail)
    return GapKind.HOOK_STEP_FAILED.gap(step=subject, error=detail)


def hook_gaps(traces: Path, processes: list[Process], *, pools_matter: bool) -> list[Gap]:
    lines = start_of(traces / "hook-notes").splitlines()
    notes = {tuple(fields) for line in lines if len(fields := line.split("\t")) == 3}
    notes |= {("pool-on", name, _NO_HOOK) for each in processes for name in each.unhooked_pools}
    return [_gap(*note) for note in sorted(notes) if pools_matter or note[0] == "step-failed"]
