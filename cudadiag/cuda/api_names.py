"""The names of CUDA's calls, as they are found in text."""

import re

from cudadiag.cuda.frames import plain_api

# The calls that rules tell apart, for logs that lost their capitals.
_SPELLINGS = {
    name.lower(): name
    for name in (
        "cudaMalloc", "cudaMallocManaged", "cudaMallocHost", "cudaMallocAsync", "cudaHostAlloc",
        "cudaFree", "cudaFreeHost", "cudaFreeAsync", "cudaFreeArray", "cudaMemcpy",
        "cudaMemcpyAsync", "cudaMemcpy2D", "cudaMemcpy3D", "cudaMemcpyToSymbol",
        "cudaMemcpyFromSymbol", "cudaMemcpy2DToArray", "cudaMemcpy2DToArrayAsync", "cudaMemset",
        "cudaMemsetAsync", "cudaLaunch", "cudaLaunchKernel", "cudaGetLastError",
        "cudaPeekAtLastError", "cudaDeviceSynchronize", "cudaThreadSynchronize",
        "cudaStreamSynchronize", "cudaEventSynchronize", "cudaStreamEndCapture", "cudaSetDevice",
        "cudaGetDevice", "cudaGetDeviceCount", "cudaFuncGetAttributes", "cudaGraphExecUpdate",
        "cudaPointerGetAttributes", "cudaGetDriverEntryPoint", "cudaHostGetFlags",
        "cudaStreamQuery", "cudaEventQuery", "cuInit", "cuMemAlloc", "cuMemFree", "cuMemFreeHost",
        "cuMemFreeAsync", "cuMemCreate", "cuMemcpyHtoD", "cuMemcpyDtoH", "cuMemcpyHtoDAsync",
        "cuMemcpyDtoHAsync", "cuMemcpy3DAsync", "cuLaunchKernel", "cuCtxSynchronize",
        "cuStreamSynchronize", "cuStreamEndCapture", "cuCtxGetDevice", "cuGetProcAddress",
        "cuPointerGetAttribute", "cuPointerGetAttributes", "cuMemGetAddressRange",
        "cuMemRetainAllocationHandle", "cuModuleGetGlobal", "cuModuleGetFunction",
        "cuLibraryGetKernel", "cuLinkAddData", "cuModuleLoadData", "cuModuleLoadDataEx",
    )
}  # fmt: skip
_WORD = re.compile(r"\bcu\w{3,60}", re.IGNORECASE)
# A home-made macro such as `cudaCheck`, a type or a constant is no call.
_CALL = re.compile(
    r"cu(da)?(?!Memcpy(Host|Device|Default|Kind))(Malloc|Free|Mem|Host|Launch|Get|Set|Peek|Device"
    r"|Thread|Stream|Event|Graph|Func|Pointer|Ctx|Module|Library|Link|Init|Array|Ipc|Bind|Unbind"
    r"|Create|Destroy|Occupancy|Driver|Runtime|Tex|Kernel)[A-Za-z\d]*"
)


def spelled(name: str) -> str:
    """A call's name without its version suffix, and with its capitals if they are known."""
    return _SPELLINGS.get(plain_api(name.lower()), plain_api(name))


def calls_in(text: str) -> list[str]:
    """The CUDA calls that a text names, in order."""
    return [name for name in map(spelled, _WORD.findall(text)) if _CALL.fullmatch(name)]
