"""Finds out whether the tracer works on this machine."""

import sys

from cudadiag.host.machine import output_of
from cudadiag.model.machine import Tool
from cudadiag.runner.injection import prepare_injection

# The loader only warns when it cannot preload a library, so look for one of its symbols.
_FIND_TRACER = "import ctypes, sys; sys.exit(not hasattr(ctypes.CDLL(None), 'cudadiag_set_test'))"


def probe_tracer() -> Tool:
    """Provides the tracer as `run` does, and loads it into a real process."""
    try:
        with prepare_injection() as injection:
            if injection.tracer is None:
                return Tool(problem=" ".join(map(str, injection.gaps)))
            path = str(injection.tracer.resolve()) if injection.tracer.is_symlink() else None
            environment = injection.environment(injection.folder, pools="", preload=True)
            loaded, said = output_of([sys.executable, "-I", "-S", "-c", _FIND_TRACER], environment)
    except OSError as error:
        return Tool(problem=f"it cannot be put in the temporary folder: {error}")
    return Tool(path, problem="" if loaded else f"it does not load: {said.splitlines()[0]}")
