from cudadiag.facts.addresses import signed
from cudadiag.facts.wording import span_text
from cudadiag.model.report import Diagnostic
from cudadiag.rules.bad_access import ILLEGAL_ADDRESS, access_label, verb
from cudadiag.rules.incident import Incident

CAUSE = "shared-out-of-bounds"


def _offsets(incident: Incident) -> list[int]:
    """From Hopper on, the driver's reserved shared memory comes before the kernel's."""
    device = incident.device
    start = device.reserved_shared if device and device.arch >= 90 else 0
    addresses = [fault.address for fault in incident.faults if fault.address is not None]
    return [signed(address & 0xFFFFFF, 24) - start for address in addresses] if device else []


def diagnose(incident: Incident) -> Diagnostic | None:
    fault, launch = incident.fault, incident.launch
    if fault is None or fault.kind != "access" or fault.space != "shared":
        return None
    offsets = _offsets(incident)
    where = (
        f"bytes {span_text(min(offsets), max(offsets) + fault.size - 1)} of it"
        if offsets
        else "outside it"
    )
    notes, fix, at, launched = (
        [],
        "check the index against the size of the __shared__ array",
        None,
        "",
    )
    if launch:
        static, dynamic = launch.kernel.static_shared, launch.shared
        threads = launch.threads_per_block
        needed = max(offsets, default=0) + fault.size - static
        notes.append(
            f"a block has {static:,} bytes of static and {dynamic:,} of dynamic shared memory, and"
            f" {threads:,} threads"
        )
        if offsets and max(offsets) < 0:
            fix = "the index is negative: guard the first threads, or leave room for a halo"
        elif dynamic or not static:
            at, launched = (
                incident.site,
                f"{dynamic:,} bytes of dynamic shared memory are asked for here",
            )
            fix = "give the size in bytes as the launch's third parameter"
            fix += f": at least {needed:,}" if offsets else ""
            if (
                dynamic
                and (dynamic == threads or dynamic * fault.size == needed)
                and fault.size != 1
            ):
                notes.append(f"{dynamic:,} looks like a count of elements, with no `sizeof`")
    return incident.diagnostic(
        CAUSE,
        "confirmed",
        f"{incident.kernel_name} {verb(fault)} an address outside its block's shared memory",
        at=at,
        labels=[access_label(incident, f"{where} here"), incident.launch_label(launched)],
        notes=notes,
        help=[
            fix,
            (
                ""
                if launch
                else "for `extern __shared__`, the launch's third parameter gives the size in bytes"
            ),
        ],
        error=ILLEGAL_ADDRESS,
    )
