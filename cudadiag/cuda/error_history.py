"""What CUDA's errors used to be called, and the errors that are newer than the table."""

from collections.abc import Iterator
from importlib import import_module
from typing import Any

from cudadiag.cuda.errors import ErrorCode

# Old runtimes added this to the number of a driver error that they had no name for.
API_FAILURE_BASE = 10000

# Earlier names and messages, with today's number.
OLD_NAMES = {"cudaErrorDeviceUninitilialized": 201}
OLD_MESSAGES = {
    "unload of CUDA runtime failed": 4,
    "read as normalized float not supported for 32-bit non float type": 27,
    "CUDA version is insufficient for CUDART version": 35,
    "all CUDA-capable devices are busy or unavailable": 46,
    "no CUDA-capable device is available": 100,
    "setting the device when a process is active is not allowed": 708,
    "unspecified driver error": API_FAILURE_BASE,
}
NOTES = {
    700: "Drivers before CUDA 6 used 700 for CUDA_ERROR_LAUNCH_FAILED, which is 719 today.",
    911: "It is sticky only when the other device failed asynchronously.",
}


def _members(module: str, enum: str) -> dict[str, Any]:
    try:
        return dict(getattr(import_module(f"cuda.bindings.{module}"), enum).__members__)
    except (ImportError, AttributeError):
        return {}


def installed_errors() -> Iterator[tuple[ErrorCode, bool]]:
    """Every error that cuda-python knows, and whether it says that the process must restart.

    The import is slow, so ask only for what the table lacks.
    """
    runtime, driver = (
        {int(member): (name, member.__doc__ or "") for name, member in members.items()}
        for members in (_members("runtime", "cudaError_t"), _members("driver", "CUresult"))
    )
    for number in sorted(runtime.keys() | driver.keys()):
        runtime_name, runtime_text = runtime.get(number, ("", ""))
        driver_name, driver_text = driver.get(number, ("", ""))
        error = ErrorCode(number, None, runtime_name, driver_name, "")
        yield error, "relaunched" in runtime_text + driver_text
