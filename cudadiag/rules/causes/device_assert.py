import re

from cudadiag.facts.frames import is_library
from cudadiag.facts.wording import counted
from cudadiag.model.events import Assertion
from cudadiag.model.report import Diagnostic
from cudadiag.rules.incident import Incident

CAUSE = "device-assert"

_CHECK_INDICES = (
    "print the indices' `.min()` and `.max()` before this line, and compare them with the size"
)
# PyTorch's asserts, by the expression or message that they print, in its users' terms.
_PYTORCH = (
    (
        r"\b(t|cur_target|target_idx) (>=|<).*(n_classes|dim)",
        "a label is outside the range of classes",
        (
            "labels must be from 0 to the number of classes minus 1, or equal `ignore_index`:"
            " compare `labels.min()` and `labels.max()` with `logits.shape[1]`"
        ),
    ),
    (
        (
            r"srcIndex < srcSelectDimSize|dstIndex < dst\w+DimSize|vectorized gather kernel"
            r" index|ind ?>= ?0 && ind ?< ?ind_dim_size"
        ),
        "an index is outside an embedding table or an indexed dimension",
        (
            "every id must be from 0 to `num_embeddings` minus 1: compare `ids.min()` and"
            " `ids.max()` with the table's size, also for position ids and added tokens"
        ),
    ),
    (
        r"idx_dim >= 0|scatter gather kernel",
        "an index of `gather`, `scatter` or `one_hot` is outside its dimension",
        _CHECK_INDICES,
    ),
    (r"index out of bounds", "a tensor is indexed outside its size", _CHECK_INDICES),
    (
        r"(input|target)_val >= zero",
        "`binary_cross_entropy` is given a value outside 0 to 1, or a NaN",
        "use `binary_cross_entropy_with_logits` on the raw outputs, and look for NaNs",
    ),
    (
        r"probability tensor contains|invalid multinomial distribution",
        "the probabilities given to `multinomial` are negative, infinite, NaN or all zero",
        "check the logits for NaN and infinity, and the temperature for zero",
    ),
)


def diagnose(incident: Incident) -> Diagnostic | None:
    printed = [event for event in incident.events if isinstance(event, Assertion)]
    is_fault = incident.fault is not None and incident.fault.kind == "assert"
    if not (printed or is_fault or incident.error == "cudaErrorAssert"):
        return None
    error = "cudaErrorAssert"
    if not printed:
        return incident.diagnostic(
            CAUSE,
            "confirmed" if is_fault else "likely",
            f"an assert failed in {incident.kernel_name}",
            labels=[
                incident.launch_label()
                if is_fault
                else incident.label("call", incident.site, "only reported here")
            ],
            notes=["" if is_fault else "the call that reports it is probably innocent"],
            help=[
                (
                    'the assert printed its condition on stderr: look for a line with "Assertion'
                    ' `...` failed"'
                ),
                "" if is_fault else incident.rerun_advice,
            ],
            error=error,
        )
    first = printed[0]
    is_framework = bool(re.search(r"aten[/\\]|THC|torchinductor", first.place.file, re.IGNORECASE))
    own = None if is_library(first.place) or is_framework else incident.locate(first.place)
    meaning, fix = next(
        (
            (meaning, fix)
            for pattern, meaning, fix in _PYTORCH
            if not own and re.search(pattern, first.expression, re.IGNORECASE)
        ),
        ("", "fix the input that breaks this condition, or the condition if it is wrong"),
    )
    threads = counted(len({(event.thread, event.block) for event in printed}), "thread")
    failed = f"`{first.expression}` failed"
    return incident.diagnostic(
        CAUSE,
        "confirmed",
        meaning or f"the assertion {failed} in {incident.kernel_name}",
        at=own,
        labels=[
            incident.label("access", own, f"false in {threads}"),
            incident.launch_label("this call launched the kernel" if incident.in_python else ""),
        ],
        notes=[
            f"{failed} at {first.place.file}:{first.place.line}"
            if first.place.file and not own
            else "",
            (
                f"the first to fail was thread {first.thread} of block {first.block}"
                if first.thread
                else ""
            ),
        ],
        help=[fix, "" if own or incident.site else incident.rerun_advice],
        error=error,
    )
