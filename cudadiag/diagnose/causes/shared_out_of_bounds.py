from cudadiag.diagnose.cause import Cause
from cudadiag.diagnose.incident import Incident
from cudadiag.diagnose.memory.addresses import signed
from cudadiag.diagnose.memory.bad_access import ILLEGAL_ADDRESS, access_label, verb
from cudadiag.model.report import Diagnostic
from cudadiag.model.trace import Launch
from cudadiag.model.wording import span_text

CAUSE = Cause("shared-out-of-bounds")


def _offsets(incident: Incident) -> list[int]:
    """From Hopper on, the driver's reserved shared memory comes before the kernel's."""
    device = incident.device
    start = device.reserved_shared if device and device.arch >= 90 else 0
    addresses = [fault.address for fault in incident.faults if fault.address is not None]
    return [signed(address & 0xFFFFFF, 24) - start for address in addresses] if device else []


def _sizes(launch: Launch) -> str:
    return (
        f"a block has {launch.kernel.static_shared:,} bytes of static and {launch.shared:,} of"
        f" dynamic shared memory, and {launch.threads_per_block:,} threads"
    )


def diagnose(incident: Incident) -> Diagnostic | None:
    fault, launch = incident.fault, incident.launch
    if fault is None or fault.kind != "access" or fault.space != "shared":
        return None
    offsets = _offsets(incident)
    end = max(offsets, default=0) + fault.size
    where = f"bytes {span_text(min(offsets), end - 1)} of it" if offsets else "outside it"
    notes = [_sizes(launch)] if launch else []
    fixes = ["check the index against the size of the __shared__ array"]
    asked = ""
    if launch is None:
        fixes.append(
            "for `extern __shared__`, the launch's third parameter gives the size in bytes"
        )
    elif offsets and max(offsets) < 0:
        fixes = ["the index is negative: guard the first threads, or leave room for a halo"]
    elif launch.shared or not launch.kernel.static_shared:
        dynamic, needed = launch.shared, end - launch.kernel.static_shared
        asked = f"{dynamic:,} bytes of dynamic shared memory are asked for here"
        least = f": at least {needed:,}" if offsets else ""
        fixes = [f"give the size in bytes as the launch's third parameter{least}"]
        is_a_count = dynamic == launch.threads_per_block or dynamic * fault.size == needed
        if dynamic and is_a_count and fault.size != 1:
            notes.append(f"{dynamic:,} looks like a count of elements, with no `sizeof`")
    return incident.diagnostic(
        CAUSE,
        "confirmed",
        f"{incident.kernel_name} {verb(fault)} an address outside its block's shared memory",
        at=incident.site if asked else None,
        labels=[access_label(incident, f"{where} here"), incident.launch_label(asked)],
        notes=notes,
        help=fixes,
        error=ILLEGAL_ADDRESS,
    )
