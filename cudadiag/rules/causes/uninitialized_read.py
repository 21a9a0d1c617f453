from cudadiag.facts.addresses import locate
from cudadiag.facts.copies import sides_of
from cudadiag.facts.pointers import pointers_of
from cudadiag.facts.wording import span_text
from cudadiag.model.report import BufferUse, Diagnostic
from cudadiag.model.trace import Allocation, Call, Process
from cudadiag.rules.bad_access import access_label
from cudadiag.rules.incident import Incident

CAUSE = "uninitialized-read"


def _writers(buffer: Allocation, process: Process, moment: int) -> list[tuple[Call, int, int]]:
    """The earlier copies and memsets with the range that each wrote, and kernels with none."""
    writers = []
    for call in process.calls:
        if call.result or not buffer.made.sequence < call.sequence < moment:
            continue
        if call.copy and buffer.holds(call.copy.destination.address):
            side = sides_of(call, process)[0]
            writers.append((call, side.offset, side.offset + side.length))
        elif call.launch and any(
            p.place.allocation is buffer and not p.read_only
            for p in pointers_of(call.launch, process, call.sequence)
        ):
            writers.append((call, 0, 0))
    return writers[-3:]


def diagnose(incident: Incident) -> Diagnostic | None:
    fault, process = incident.fault, incident.process
    if fault is None or fault.kind != "uninitialized":
        return None
    reader = "a copy" if fault.access == "copy" else incident.kernel_name
    buffer = (
        locate(fault.address or 0, process, incident.moment).allocation
        if fault.space != "shared"
        else None
    )
    read_label = (
        incident.label("call", incident.site, "copied here")
        if fault.access == "copy"
        else incident.launch_label()
    )
    if buffer is None or process is None:
        return incident.diagnostic(
            CAUSE,
            "confirmed",
            f"{reader} reads {'shared ' if fault.space == 'shared' else ''}memory that was never"
            " written",
            labels=[access_label(incident, "it here"), read_label],
            help=[
                "write the memory before it is read; `cudaMalloc` does not clear it",
                incident.rerun_advice,
            ],
        )
    offsets = [
        each.address - buffer.address
        for each in incident.faults
        if each.address and buffer.holds(each.address)
    ]
    low, high = min(offsets), max(offsets) + fault.size
    writers = _writers(buffer, process, incident.moment)
    short = next(
        (
            end
            for _, start, end in writers
            if start == 0 < end and buffer.size % end == 0 and buffer.size // end in (2, 4, 8, 16)
        ),
        0,
    )
    where = f"bytes {span_text(low, high - 1)}"
    return incident.diagnostic(
        CAUSE,
        "confirmed",
        f"{reader} reads {where} of a {buffer.size:,}-byte buffer, which were never written",
        labels=[
            access_label(incident, "them here"),
            read_label,
            *incident.buffer_labels(buffer),
            *(
                incident.label(
                    "call",
                    incident.line_of(call),
                    (
                        f"only bytes {span_text(start, end - 1)} are written here"
                        if end
                        else "this kernel may write a part of it"
                    ),
                )
                for call, start, end in writers
            ),
        ],
        notes=[
            (
                f"{short:,} bytes is 1/{buffer.size // short} of the buffer, like a count of"
                " elements with no `sizeof`"
                if short
                else ""
            ),
            (
                ""
                if writers or process.lost_history
                else (
                    "nothing wrote to it after its allocation, and `cudaMalloc` does not clear"
                    " memory"
                )
            ),
        ],
        help=[
            f"write all {buffer.size:,} bytes first: sizes in `cudaMemset` and `cudaMemcpy` are in"
            " bytes"
        ],
        buffer=BufferUse(buffer.size, ((low, high),)),
    )
