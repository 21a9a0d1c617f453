"""Asks this machine's CUDA driver about itself.

It uses ctypes, since cuda-python refuses the old and broken drivers that most need describing.
"""

import contextlib
import ctypes
import re
import subprocess
import sys
from ctypes import byref, c_int, c_size_t
from dataclasses import replace
from pathlib import Path

from cudadiag.model.gpu import Device, DriverState

LIBRARY = "libcuda.so.1"
MAJOR_ATTRIBUTE, MINOR_ATTRIBUTE = 75, 76


def has_driver() -> bool:
    try:
        ctypes.CDLL(LIBRARY)
    except OSError:
        return False
    return True


def probe_driver(timeout: float = 30) -> DriverState:
    """Asks in a process of its own, since a sick driver can hang or crash its caller."""
    import msgspec

    command = [sys.executable, "-m", __name__]
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=timeout, check=False
        )
        # The driver may print too, as it does under CUDA_LOG_FILE=stdout.
        answer = next((line for line in done.stdout.splitlines() if line.startswith(b"{")), b"")
        return msgspec.json.decode(answer, type=DriverState)
    except subprocess.TimeoutExpired:
        return DriverState(problem=f"the driver did not answer in {timeout:g} s")
    except (OSError, msgspec.DecodeError):
        return DriverState(problem="the process that asked the driver crashed")


def _loaded_file() -> str:
    with contextlib.suppress(OSError):
        maps = Path("/proc/self/maps").read_text(errors="replace")
        if found := re.search(r"/(?:.*/)?libcuda\.so.*", maps):
            return found[0]
    return LIBRARY


def _device(cuda: ctypes.CDLL, ordinal: int, version: int) -> Device:
    handle, major, minor, memory = c_int(), c_int(), c_int(), c_size_t()
    name = ctypes.create_string_buffer(256)
    cuda.cuDeviceGet(byref(handle), ordinal)
    cuda.cuDeviceGetName(name, len(name) - 1, handle)
    cuda.cuDeviceGetAttribute(byref(major), MAJOR_ATTRIBUTE, handle)
    cuda.cuDeviceGetAttribute(byref(minor), MINOR_ATTRIBUTE, handle)
    cuda.cuDeviceTotalMem_v2(byref(memory), handle)
    arch = major.value * 10 + minor.value
    return Device(ordinal, name.value.decode(errors="replace"), arch, version, memory.value)


def ask_driver() -> DriverState:
    """It starts CUDA in this process."""
    try:
        cuda = ctypes.CDLL(LIBRARY)
    except OSError as error:
        return DriverState(problem=str(error), loadable=False)
    version, count = c_int(), c_int()
    cuda.cuDriverGetVersion(byref(version))
    result = cuda.cuInit(0) or cuda.cuDeviceGetCount(byref(count))
    state = DriverState(version.value, result, library=_loaded_file())
    devices = (_device(cuda, ordinal, version.value) for ordinal in range(count.value))
    return replace(state, devices=tuple(device for device in devices if device.arch))


if __name__ == "__main__":
    import msgspec

    sys.stdout.buffer.write(b"\n" + msgspec.json.encode(ask_driver()) + b"\n")
