"""Asks this machine's CUDA driver about itself."""

import ctypes
import subprocess
import sys
from dataclasses import dataclass

import msgspec

from cudadiag.model.gpu import Device


@dataclass(frozen=True, slots=True)
class DriverState:
    """`result` is what cuInit returned. `problem` says why the driver could not be asked."""

    version: int = 0
    result: int = 0
    devices: tuple[Device, ...] = ()
    problem: str = ""


def has_driver() -> bool:
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return True


def probe_driver(timeout: float = 30) -> DriverState:
    """Asks in a process of its own, since a sick driver can hang or crash its caller."""
    if not has_driver():
        return DriverState(problem="libcuda.so.1 cannot be loaded")
    try:
        command = [sys.executable, "-m", __name__]
        done = subprocess.run(command, capture_output=True, timeout=timeout, check=False)
        return msgspec.json.decode(done.stdout, type=DriverState)
    except subprocess.TimeoutExpired:
        return DriverState(problem=f"the driver did not answer in {timeout:g} s")
    except (OSError, msgspec.DecodeError):
        return DriverState(problem="the driver could not be queried through cuda-python")


def _ask() -> DriverState:
    from cuda.bindings import driver

    _, version = driver.cuDriverGetVersion()
    (result,) = driver.cuInit(0)
    if result:
        return DriverState(version or 0, int(result))
    attribute = driver.CUdevice_attribute
    devices = []
    for ordinal in range(driver.cuDeviceGetCount()[1]):
        _, device = driver.cuDeviceGet(ordinal)
        name = driver.cuDeviceGetName(128, device)[1].split(b"\0")[0].decode(errors="replace")
        major, minor = (
            driver.cuDeviceGetAttribute(part, device)[1]
            for part in (
                attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
                attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
            )
        )
        memory = driver.cuDeviceTotalMem(device)[1]
        devices.append(Device(ordinal, name, major * 10 + minor, version, memory))
    return DriverState(version, 0, tuple(devices))


if __name__ == "__main__":
    sys.stdout.buffer.write(msgspec.json.encode(_ask()))
