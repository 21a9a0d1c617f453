"""Who held the GPU's memory when a request was refused."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class MemoryAccount:
    pass
