"""What kernelcheck may leave unchecked."""

from cudadiag.model.gaps import BLOCKS, NAMED, GapKinds


class KernelGap(GapKinds):
    # fmt: off
    UNAVAILABLE = (
        "kernelcheck-unavailable", BLOCKS, "kernelcheck was not run, because {reason}",
        "Install the `sanitizer` extra.")
    SAMPLED = (
        "launches-sampled", NAMED,
        "kernelcheck looked inside {checked} of {launches} launches, at global memory alone")
    NEVER_CHECKED = (
        "kernel-never-checked", BLOCKS, "No launch of {kernels} could be checked",
        "Launch it once outside a graph, on a GPU with room to spare.")
    PARTLY_CHECKED = (
        "kernel-partly-checked", BLOCKS,
        "Each checked launch of {kernels} touched more memory than there was room to search for"
        " races", "Run it once on a smaller input.")
    OVERSIZED_TENSOR_MAP = (
        "oversized-tensor-map", BLOCKS,
        "A tensor map reaches past its buffer, and whether a copy does was not checked",
        "A plain `cudadiag run` checks each copy.")
    LAUNCHES_FROM_GPU = (
        "launches-from-gpu", BLOCKS,
        "The program has GPU code that launches kernels itself, and those are not checked",
        "A plain `cudadiag run` checks their bounds.")
    FLAGS_UNSEEN = (
        "flags-unseen", NAMED,
        "This sanitizer does not show volatile accesses or the scope of atomics, so races in a"
        " kernel with a fence may be missed", "A newer one does: install the `sanitizer` extra.")
    REFUSED = (
        "sanitizer-library-refused", BLOCKS,
        "The sanitizer's library refused a request, with its error {code}",
        "It cannot be used beside a profiler or a debugger.")
    FINDINGS_LOST = (
        "kernel-findings-lost", BLOCKS, "What {count} checked launches showed was lost",
        "Make room in the temporary folder (TMPDIR).")
    # fmt: on
