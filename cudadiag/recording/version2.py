"""Reads the gaps and the attachments of version 2 and earlier."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import msgspec

from cudadiag.model.gaps import AnyGapKind, Gap, GapKind
from cudadiag.model.runs import Run

_POOL_WAS_KEPT, _POOL_STAYED_ON = "it was asked to", "memory pool stayed on"
_CHECKING_STEPS = (
    "follow torch_streams", "follow cupy_streams", "follow launchers.", "see an operator's",
    "check the arguments",
)  # fmt: skip
FORMER_NAMES = {"oom": "holders"}
# These attachments were fields of each process in the trace.
_PROCESS_FIELDS = {"guard": "guarding", "streams": "ordering"}
_RENAMED_FIELDS = {
    "guard": {"damage": "corruptions", "patterned": "with_redzones"},
    "hangs": {"standings": "processes"},
    "oom": {"holdings": "live_blocks"},
}


def _kind_of(gap: Gap, *, pools_were_kept: bool) -> AnyGapKind:
    """Version 2 used one kind for blocking and harmless gaps, so their stored text must decide."""
    if gap.kind is GapKind.POOL_ON and pools_were_kept:
        return GapKind.POOL_KEPT
    if gap.kind is GapKind.STORED and _POOL_STAYED_ON in gap.missed and not pools_were_kept:
        return GapKind.STORED_BLOCKING
    step = dict(gap.values).get("step", "")
    if gap.kind is GapKind.HOOK_STEP_FAILED and step.startswith(_CHECKING_STEPS):
        return GapKind.HOOK_CHECK_FAILED
    return gap.kind


def upgraded(run: Run) -> Run:
    were_kept = any(_POOL_WAS_KEPT in gap.missed for gap in run.gaps)
    gaps = (replace(gap, kind=_kind_of(gap, pools_were_kept=were_kept)) for gap in run.gaps)
    return replace(run, gaps=tuple(gaps))


def _renamed(record: dict[str, Any] | None, names: dict[str, str]) -> dict[str, Any] | None:
    return record and {names.get(key, key): value for key, value in record.items()}


def attachment(name: str, read: Callable[[str], bytes]) -> bytes:
    """An attachment as it is stored today, or no bytes. `read` gives a file of the run's."""
    if name in _PROCESS_FIELDS:
        processes = msgspec.json.decode(read("trace.json"), type=list[dict[str, msgspec.Raw]])
        fields = (process.get(_PROCESS_FIELDS[name], b"null") for process in processes)
        data = b"[" + b",".join(fields) + b"]"
    else:
        data = read(f"{FORMER_NAMES.get(name, name)}.json")
    if not data or name not in _RENAMED_FIELDS:
        return data
    names = _RENAMED_FIELDS[name]
    stored = msgspec.json.decode(data, type=list[dict[str, Any] | None] | dict[str, Any])
    if isinstance(stored, dict):
        return msgspec.json.encode(_renamed(stored, names))
    return msgspec.json.encode([_renamed(record, names) for record in stored])
