"""Names the root cause of a CUDA error. Start with `run`, `analyze` and `explain`."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"
__all__ = [
    "Answer",
    "BufferUse",
    "Consequence",
    "Diagnostic",
    "InputError",
    "Label",
    "Location",
    "Report",
    "analyze",
    "explain",
    "format_report",
    "run",
]

if TYPE_CHECKING:
    from cudadiag.api import (
        Answer,
        BufferUse,
        Consequence,
        Diagnostic,
        InputError,
        Label,
        Location,
        Report,
        analyze,
        explain,
        format_report,
        run,
    )
else:
    # Every command imports this package, so the API is loaded only on first use.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module("cudadiag.api"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
