"""The words by which programs and frameworks report CUDA's errors."""

from functools import cache
from typing import NamedTuple

from cudadiag.cuda import errors
from cudadiag.cuda.library_status import all_statuses
from cudadiag.model.events import Topic


class Meaning(NamedTuple):
    """Either a CUDA `error` or a `topic`. `subject` names a library status.

    A `common` phrase is also said by software that has nothing to do with CUDA. A `tolerated` one
    is a warning, after which the program goes on. `explains` is a message for the rules.
    """

    error: str | None = None
    topic: Topic | None = None
    subject: str = ""
    common: bool = False
    tolerated: bool = False
    explains: str = ""


# Messages that only CUDA prints, though they are short.
_OWN_MESSAGES = frozenset({
    "invalid configuration argument", "invalid pitch argument", "invalid device symbol",
    "invalid device pointer", "invalid device function", "invalid device ordinal",
    "invalid resource handle", "invalid texture reference", "invalid channel descriptor",
    "unspecified launch failure", "device-side assert triggered", "named symbol not found",
    "uncorrectable ECC error encountered",
})  # fmt: skip
_WORDS_OF_A_COMMON_MESSAGE = 4

_NO_MEMORY = Meaning("cudaErrorMemoryAllocation")
_NO_CODE = Meaning("cudaErrorNoKernelImageForDevice")
_NO_DEVICE = Meaning("cudaErrorNoDevice")
_OLD_DRIVER = Meaning("cudaErrorInsufficientDriver")
_MISMATCH = Meaning("cudaErrorSystemDriverMismatch")
_NO_DRIVER = Meaning(topic="no-driver")
_GPU_LOST = Meaning(topic="gpu-lost")
_OLD_COMPILER = Meaning(topic="old-compiler")

_OTHER_WORDS = {
    "illegal memory access was": Meaning("cudaErrorIllegalAddress"),
    "illegal memory access": Meaning("cudaErrorIllegalAddress", common=True),
    # PyCUDA's own wording.
    "failed: launch failed": Meaning("cudaErrorLaunchFailure", common=True),
    "failed: launch timeout": Meaning("cudaErrorLaunchTimeout", common=True),
    "failed: launch out of resources": Meaning("cudaErrorLaunchOutOfResources", common=True),
    "failed: invalid value": Meaning("cudaErrorInvalidValue", common=True),
    "failed: invalid handle": Meaning("cudaErrorInvalidResourceHandle", common=True),
    "cuInit failed: no device": _NO_DEVICE,
    "no kernel image is available": _NO_CODE,
    "no binary for gpu": _NO_CODE,
    "has no device code compatible with CUDA arch": _NO_CODE,
    "is not compatible with the current PyTorch installation": _NO_CODE._replace(tolerated=True),
    "PyTorch no longer supports this GPU": _NO_CODE._replace(tolerated=True),
    "unsupported gpu architecture": _OLD_COMPILER,
    "is not defined for option 'gpu-": _OLD_COMPILER,
    "invalid value for --gpu-architecture": _OLD_COMPILER,
    "unsupported .version": Meaning(topic="ptx-version"),
    "CUDA out of memory": _NO_MEMORY,
    "out of GPU memory trying": _NO_MEMORY,
    "OutOfMemoryError: out of memory allocating": _NO_MEMORY,
    "OutOfMemoryError: out of memory to allocate": _NO_MEMORY,
    "OutOfMemoryError: Allocation on device": _NO_MEMORY,
    "out of memory while trying to allocate": _NO_MEMORY,
    "RESOURCE_EXHAUSTED: out of memory": _NO_MEMORY,
    "OOM when allocating tensor": _NO_MEMORY,
    "bad_alloc: out_of_memory": _NO_MEMORY,
    "Cuda memory space failed to allocate": _NO_MEMORY,
    "bytes requested; status = 2(out of memory)": _NO_MEMORY,  # CUDA Fortran
    "_bfc) ran out of memory trying": _NO_MEMORY._replace(tolerated=True),
    "out of resource: shared memory": Meaning(
        "cudaErrorLaunchOutOfResources", explains="its shared memory size is over the GPU's limit"
    ),
    "no CUDA GPUs are available": _NO_DEVICE,
    "no CUDA-capable device is": _NO_DEVICE,
    "CUDA-capable devices are busy or unavailable": Meaning("cudaErrorDevicesUnavailable"),
    "but torch.cuda.device_count() is": Meaning("cudaErrorInvalidDevice"),
    "found no NVIDIA driver on your system": _NO_DRIVER,
    "couldn't communicate with the NVIDIA driver": _NO_DRIVER,
    "libcuda.so.1: cannot open shared object file": _NO_DRIVER,
    "CUDA driver library cannot be found": _NO_DRIVER,
    "with capabilities: [[gpu]]": _NO_DRIVER,
    "CUDA driver version is insufficient": _OLD_DRIVER,
    "NVIDIA driver on your system is too old": _OLD_DRIVER,
    "unsatisfied condition: cuda": _OLD_DRIVER,
    "driver/library version mismatch": _MISMATCH,
    "NVRM: API mismatch": _MISMATCH,
    "does not match DSO version": _MISMATCH,
    "cannot re-initialize CUDA in forked subprocess": Meaning(topic="fork"),
    "CUDA initialized before forking": Meaning(topic="fork"),
    "fallen off the bus": _GPU_LOST,
    "GPU is lost": _GPU_LOST,
    "RmInitAdapter failed": _GPU_LOST,
    "unable to determine the device handle for GPU": _GPU_LOST,
    "unhandled cuda error": Meaning(topic="library-status", subject="ncclUnhandledCudaError"),
    "unhandled system error": Meaning(topic="library-status", subject="ncclSystemError"),
    "cublas runtime error : resource allocation": Meaning(
        topic="library-status", subject="CUBLAS_STATUS_ALLOC_FAILED"
    ),
    "caught collective operation timeout": Meaning(
        topic="library-status", subject="an NCCL collective timed out"
    ),
}


@cache
def meanings() -> dict[str, Meaning]:
    table: dict[str, Meaning] = {}
    for error in errors.all_errors()[1:]:
        is_short = len(error.message.split()) <= _WORDS_OF_A_COMMON_MESSAGE
        is_common = is_short and error.message not in _OWN_MESSAGES
        table.setdefault(error.message.removesuffix("."), Meaning(error.name, common=is_common))
        table |= dict.fromkeys((error.runtime_name, error.driver_name), Meaning(error.name))
    for status in all_statuses():
        table[status.name] = Meaning(topic="library-status", subject=status.name)
    del table[""]
    return table | _OTHER_WORDS
