"""Looks at this machine's driver, toolkit and sanitizer."""

import os
import re
import subprocess
import sys
from pathlib import Path
from typing import Literal

from cudadiag.host.driver import probe_driver
from cudadiag.host.sanitizer import SanitizerUnavailableError, find_sanitizer
from cudadiag.host.toolkit import find_program
from cudadiag.model.machine import Machine, Tool

_TIMEOUT = 20
_NVIDIA, _DISPLAY_CLASS = "0x10de", "0x03"
# The driver API needs no compiler, so the trial also works where there is no toolkit.
_TRIAL = """
import ctypes, sys
cuda, context, memory = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_uint64()
failed = cuda.cuInit(0) or cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
failed = failed or cuda.cuCtxSetCurrent(context)
failed = failed or cuda.cuMemAlloc_v2(ctypes.byref(memory), ctypes.c_size_t(256))
sys.exit(bool(failed or cuda.cuMemFree_v2(memory)))
"""
TRIAL_COMMAND = (sys.executable, "-I", "-S", "-c", _TRIAL)


def _text(path: str | Path) -> str:
    try:
        return Path(path).read_text(errors="replace")
    except OSError:
        return ""


def output_of(command: list[str], environment: dict[str, str] | None = None) -> tuple[bool, str]:
    """Whether the command succeeded, and what it said."""
    try:
        done = subprocess.run(
            command, env=environment, stdin=subprocess.DEVNULL, capture_output=True,
            timeout=_TIMEOUT, check=False,
        )  # fmt: skip
    except (OSError, subprocess.TimeoutExpired) as error:
        return False, str(error)
    said = (done.stdout + done.stderr).decode(errors="replace").strip()
    return done.returncode == 0, said or f"exit status {done.returncode}"


def _toolkit() -> Tool:
    path = find_program("nvcc")
    if path is None:
        return Tool(problem="nvcc was not found")
    release = re.search(r"release (\d+)\.(\d+)", output_of([path, "--version"])[1])
    if release is None:
        return Tool(path, problem=f"{path} does not answer like nvcc")
    return Tool(path, (int(release[1]), int(release[2])))


def _sanitizer(choice: str | None) -> Tool:
    try:
        found = find_sanitizer(choice)
    except SanitizerUnavailableError as error:
        return Tool(problem=str(error))
    return Tool(found.path, found.version)


def _kernel_module() -> str | None:
    release = re.search(r"NVRM.*?\s(\d{3}\.[\d.]+)", _text("/proc/driver/nvidia/version"))
    return release[1] if release else None


def _cards() -> int:
    return sum(
        _text(slot / "vendor").strip() == _NVIDIA
        and _text(slot / "class").startswith(_DISPLAY_CLASS)
        for slot in Path("/sys/bus/pci/devices").glob("*")
    )


def _system() -> Literal["linux", "container", "wsl", "other"]:
    if sys.platform != "linux":
        return "other"
    if any(map(os.path.exists, ("/.dockerenv", "/run/.containerenv", "/.singularity.d"))):
        return "container"
    return "wsl" if "microsoft" in os.uname().release.lower() else "linux"


def survey(sanitizer: str | None, tracer: Tool) -> Machine:
    return Machine(
        driver=probe_driver(),
        toolkit=_toolkit(),
        sanitizer=_sanitizer(sanitizer),
        tracer=tracer,
        kernel_module=_kernel_module(),
        cards=_cards(),
        visible_devices=os.environ.get("CUDA_VISIBLE_DEVICES"),
        system=_system(),
    )
