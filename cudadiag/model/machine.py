"""What a machine has for running and checking CUDA programs, and how well it fits together."""

from dataclasses import dataclass
from typing import Literal

from cudadiag.model.gpu import DriverState

Status = Literal["ok", "warning", "problem", "skipped"]


@dataclass(frozen=True, slots=True)
class Tool:
    """A program or library. `problem` says why it is missing or does not work."""

    path: str | None = None
    version: tuple[int, ...] = ()
    problem: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class Machine:
    """`kernel_module` is that module's release, and `cards` counts NVIDIA's GPUs on the PCI bus."""

    driver: DriverState
    toolkit: Tool
    sanitizer: Tool
    tracer: Tool
    kernel_module: str | None = None
    cards: int = 0
    visible_devices: str | None = None
    system: Literal["linux", "container", "wsl", "other"] = "linux"


@dataclass(frozen=True, slots=True)
class Check:
    """Only a `problem` stops `run`."""

    name: str
    status: Status
    message: str
    help: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Checkup:
    machine: Machine
    checks: tuple[Check, ...]

    @property
    def ready(self) -> bool:
        return all(check.status != "problem" for check in self.checks)

    @property
    def exit_code(self) -> int:
        return 0 if self.ready else 3
