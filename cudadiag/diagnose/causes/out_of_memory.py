from collections import Counter

from cudadiag.diagnose.cause import Cause
from cudadiag.diagnose.incident import Incident
from cudadiag.diagnose.memory.mistakes import negative_size
from cudadiag.diagnose.notices import status_of
from cudadiag.model.frames import Location
from cudadiag.model.phrases import meaning_of
from cudadiag.model.report import Diagnostic
from cudadiag.model.wording import counted, size_text

CAUSE = Cause(
    "out-of-memory",
    leaves_null=True,
    phrases=meaning_of(
        "CUDA out of memory",
        "out of GPU memory trying",
        "OutOfMemoryError: out of memory allocating",
        "OutOfMemoryError: out of memory to allocate",
        "OutOfMemoryError: Allocation on device",
        "out of memory while trying to allocate",
        "RESOURCE_EXHAUSTED: out of memory",
        "OOM when allocating tensor",
        "bad_alloc: out_of_memory",
        "Cuda memory space failed to allocate",
        "bytes requested; status = 2(out of memory)",
        error="cudaErrorMemoryAllocation",
    )
    | meaning_of(
        "_bfc) ran out of memory trying", error="cudaErrorMemoryAllocation", tolerated=True
    )
    | meaning_of(
        "cublas runtime error : resource allocation",
        topic="library-status",
        subject="CUBLAS_STATUS_ALLOC_FAILED",
    ),
)


def _holders(incident: Incident) -> list[tuple[Location | None, int, int]]:
    """The lines that hold memory, largest first, each with its bytes and number of buffers."""
    sizes: Counter[Location | None] = Counter()
    counts: Counter[Location | None] = Counter()
    for buffer in incident.allocations:
        if buffer.kind not in ("pinned", "symbol") and buffer.is_live_at(incident.moment):
            line = incident.line_of(buffer.made)
            sizes[line] += buffer.size
            counts[line] += 1
    return [(line, size, counts[line]) for line, size in sizes.most_common()]


def _in_a_library(incident: Incident) -> Diagnostic | None:
    status = status_of(incident)
    if status is None or status.causes[:1] != (CAUSE.name,):
        return None
    message = f"{status.name}: {status.meaning}"
    return incident.diagnostic(CAUSE, "possible", message, help=[status.next_step])


def _advice(could_fit: bool, buffers_from_one_line: int) -> str:
    if not could_fit:
        return (
            "no such allocation can succeed here: check how the size is computed, or work in pieces"
        )
    if buffers_from_one_line > 8:
        return (
            "if these buffers pile up in a loop, free each one or reuse it; otherwise ask for less"
        )
    return "ask for less, or free what is no longer needed first"


def diagnose(incident: Incident) -> Diagnostic | None:
    if incident.error != "cudaErrorMemoryAllocation":
        return _in_a_library(incident)
    request = incident.call.request if incident.call else None
    if request is None or not request.size:
        return incident.call_diagnostic(
            CAUSE,
            "confirmed",
            f"{incident.call_name} ran out of memory",
            notes=incident.driver_notes,
            help=[
                "ask for less, or free what is no longer needed; `nvidia-smi` shows what other"
                " processes hold"
            ],
        )
    mistake = negative_size(request.size)
    is_host = incident.call is not None and "Host" in incident.call.api
    could_fit = not mistake and not is_host and request.size <= request.total
    holders = _holders(incident) if could_fit else []
    held = sum(size for _, size, _ in holders)
    asked = "a negative size" if mistake else size_text(request.size)
    room = (
        ""
        if is_host or not request.total
        else f"{size_text(request.available)} of {size_text(request.total)} was free"
    )
    return incident.diagnostic(
        CAUSE,
        "confirmed",
        f"{incident.call_name} asks for {asked}"
        + (f", but only {room}" if room and not mistake else ""),
        labels=[
            incident.label("call", incident.site, "this allocation fails"),
            *(
                incident.label(
                    "allocation", line, f"holds {size_text(size)} in {counted(count, 'buffer')}"
                )
                for line, size, count in holders[:3]
            ),
        ],
        notes=[
            mistake.note if mistake else "",
            room if mistake else "",
            (
                "most of the memory in use is not this process's; `nvidia-smi` shows whose it is"
                if could_fit and 2 * held < request.total - request.available - (2 << 30)
                else ""
            ),
        ],
        help=[mistake.help if mistake else _advice(could_fit, holders[0][2] if holders else 0)],
    )
