"""What the Python hook says that it could not do."""

from pathlib import Path

from cudadiag.model.gaps import Gap, GapKind
from cudadiag.model.trace import Process
from cudadiag.recording.log_limits import start_of


def hook_gaps(traces: Path, processes: list[Process], *, pools_matter: bool) -> list[Gap]:
    lines = start_of(traces / "pools").splitlines() if pools_matter else []
    reasons = dict(line.split("\t", 1) for line in lines if "\t" in line)
    return [
        GapKind.POOL_ON.gap(framework=name, reason=why) for name, why in sorted(reasons.items())
    ]
