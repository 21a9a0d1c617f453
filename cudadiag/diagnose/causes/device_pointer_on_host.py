from cudadiag.diagnose.cause import Cause
from cudadiag.diagnose.incident import Incident
from cudadiag.diagnose.telling import told
from cudadiag.model.phrases import meaning_of
from cudadiag.model.report import Diagnostic

# A GPU's memory is mapped with no rights on the host, but so is a stack's guard page.
_GPU_OR_MPI_COPY = (
    r"cuda|gpu|on DEVICE|kokkos|opal_convertor|non_overlap_copy|mca_(btl|pml|coll)_|ompi_coll"
    r"|ucp_(tag|dt|memcpy)|uct_\w+_am_|MPIR_(Localcopy|Typerep)"
)
_CUDA_AWARE = (
    "use an MPI that is built for CUDA (`ompi_info | grep -i cuda` and `ucx_info -d | grep cuda`"
    " show it; Cray MPICH needs `MPICH_GPU_SUPPORT_ENABLED=1`), or copy the buffer to the host"
)

CAUSE = Cause(
    "device-pointer-on-host",
    phrases=meaning_of(
        "Signal code: Invalid permissions",
        "invalid permissions for mapped object",
        near=_GPU_OR_MPI_COPY,
        facts=(r"at address:? (?P<address>0x[\da-f]+)",),
        says=(
            "host code in an MPI job touched {address}, which is probably GPU memory",
            "host code in an MPI job touched what is probably GPU memory",
        ),
        note="the address is mapped but the CPU may not use it, as is so for GPU memory",
        fix=_CUDA_AWARE,
    )
    | meaning_of(
        "process_vm_readv",
        "Read -1, expected",
        needs=r"Bad address|errno = 14",
        says="MPI could not copy a buffer with the CPU, as happens when it is in GPU memory",
        note="the log says: {quoted}",
        fix=_CUDA_AWARE,
        confidence="possible",
    )
    | meaning_of(
        "but your MPI is not GPU-aware",
        says="PETSc would hand GPU memory to an MPI that cannot use it",
        fix="use an MPI that is built for CUDA, or run with `-use_gpu_aware_mpi 0`",
    )
    | meaning_of(
        "Scalar indexing is disallowed",
        says="Julia code on the CPU reads a GPU array element by element",
        fix="use a broadcast or a kernel, or copy the array first with `Array(x)`",
    )
    | meaning_of(
        "attempt to access inaccessible memory space",
        facts=(r'label="(?P<view>[^"]+)"',),
        says=(
            "the Kokkos view `{view}` is used where its memory cannot be reached",
            "a Kokkos view is used where its memory cannot be reached",
        ),
        fix="on the host, use a copy from `Kokkos::create_mirror_view_and_copy`",
    )
    | meaning_of(
        "device type tensor to numpy",
        "can't convert CUDA tensor to numpy",
        needs="cuda",
        says="NumPy is given a tensor that is in GPU memory",
        fix="copy it first, with `tensor.detach().cpu().numpy()`",
    )
    | meaning_of(
        "Implicit conversion to a NumPy array is not allowed",
        says="NumPy is given an array that is in GPU memory",
        fix="copy it first, with `array.get()`, or call the CuPy function of the same name",
    )
    | meaning_of(
        "cannot take the CPU address of a Cu",
        "cannot take the CPU address of GPU memory",
        says="a Julia function for the CPU is given an array that is in GPU memory",
        fix="copy it first, with `Array(x)`, or move all the operands to the GPU",
    ),
)


def diagnose(incident: Incident) -> Diagnostic | None:
    return told(incident, CAUSE)
