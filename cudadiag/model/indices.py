"""The values that were out of range for one of PyTorch's operators."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class BadIndex:
    pass
