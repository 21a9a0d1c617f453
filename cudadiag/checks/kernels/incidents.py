"""Makes the incidents and the gaps of a run from its checked launches."""

from collections.abc import Hashable, Iterator

from cudadiag.checks.kernels.bounds import (
    misaligned_incidents,
    overrun_incident,
    overruns,
    tensor_copy_incidents,
)
from cudadiag.checks.kernels.freed_block import freed_block
from cudadiag.checks.kernels.gaps import KernelGap
from cudadiag.checks.kernels.launches import JoinedLaunch, bound_of, joined_launches
from cudadiag.checks.kernels.layouts import wrong_layouts
from cudadiag.checks.kernels.races import global_race
from cudadiag.checks.kernels.types import KERNEL_RESULTS
from cudadiag.diagnose.incident import Incident
from cudadiag.diagnose.triage.grouping import site_key
from cudadiag.model.evidence import Evidence
from cudadiag.model.gaps import Gap

_MOST_NAMED = 3


def _of_launch(joined: JoinedLaunch) -> list[Incident]:
    """A wrong layout explains its array's overruns, and any bad address explains a race."""
    found = overruns(joined)
    layouts = list(wrong_layouts(joined, found))
    explained = [bound_of(joined.arrays[each.position]) for each in layouts]
    incidents = [joined.incident([each]) for each in layouts]
    incidents += [overrun_incident(joined, each) for each in found if each.bound not in explained]
    incidents += [*misaligned_incidents(joined), *tensor_copy_incidents(joined)]
    other = None if incidents else freed_block(joined) or global_race(joined)
    return [joined.incident([other])] if other else incidents


def _line_of(incident: Incident) -> Hashable:
    return incident.kernel, site_key(incident.stack), incident.process and incident.process.pid


def with_checked_launches(incidents: list[Incident], evidence: Evidence) -> list[Incident]:
    """Of each line's launches, the first that went wrong is shown, or else one that faulted."""
    by_line: dict[Hashable, list[Incident]] = {}
    for joined in filter(None, joined_launches(evidence)):
        if found := _of_launch(joined):
            key = _line_of(found[0]), joined.call.test
            if key not in by_line or joined.checked.has_faulted:
                by_line[key] = found
    own = [incident for found in by_line.values() for incident in found]
    # The core also guesses at faults from a launch's arguments.
    seen = set(map(_line_of, own))
    return [*own, *(each for each in incidents if not (each.fault and _line_of(each) in seen))]


def _named(kernels: list[str]) -> str:
    names = sorted(set(kernels))
    more = f" and {len(names) - _MOST_NAMED:,} more" if names[_MOST_NAMED:] else ""
    return ", ".join(f"`{name}`" for name in names[:_MOST_NAMED]) + more


def coverage_gaps(evidence: Evidence) -> Iterator[Gap]:
    results = list(filter(None, KERNEL_RESULTS.by_process(evidence)))
    launches, checked = sum(r.launches for r in results), sum(r.checked for r in results)
    if launches:
        yield KernelGap.SAMPLED.gap(checked=f"{checked:,}", launches=f"{max(launches, checked):,}")
    if failure := next((each.failure for each in results if each.failure), 0):
        yield KernelGap.REFUSED.gap(code=failure)
    elif unchecked := [name for each in results for name in each.unchecked]:
        yield KernelGap.NEVER_CHECKED.gap(kernels=_named(unchecked))
    if partly := [name for each in results for name in each.partly_checked]:
        yield KernelGap.PARTLY_CHECKED.gap(kernels=_named(partly))
    features = {feature for process in evidence.processes for feature in process.features}
    if "oversized-tensor-map" in features:
        yield KernelGap.OVERSIZED_TENSOR_MAP.gap()
    if "launches-from-gpu" in features:
        yield KernelGap.LAUNCHES_FROM_GPU.gap()
    lost = sum(each.lost_findings for each in results)
    if lost := lost + list(joined_launches(evidence)).count(None):
        yield KernelGap.FINDINGS_LOST.gap(count=f"{lost:,}")
