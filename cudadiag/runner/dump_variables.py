"""Has the driver write small GPU core dumps in a run with no sanitizer."""

import contextlib
import ctypes
from pathlib import Path

from cudadiag.host.driver import LIBRARY
from cudadiag.recording.tool_files import DUMP_SUFFIX

# With no memory in it, a dump holds only code and registers. Never add skip_abort: the program
# would carry on with wrong results.
_FLAGS = "skip_global_memory,skip_shared_memory,skip_local_memory"
_HAS_FLAGS, _SKIPS_CONSTANTS = 12050, 12060
DUMP_PIPE = "CUDA_COREDUMP_PIPE"


def _light(driver_version: int, *, with_cubins: bool) -> dict[str, str]:
    """The variables for a dump with no memory in it.

    An older driver does not know the newer flags, and might dump all of its memory.
    """
    if driver_version < _HAS_FLAGS:
        return {"CUDA_ENABLE_LIGHTWEIGHT_COREDUMP": "1"}
    constants = ",skip_constbank_memory" if driver_version >= _SKIPS_CONSTANTS else ""
    cubins = "" if with_cubins else "skip_nonrelocated_elf_images,"
    return {"CUDA_COREDUMP_GENERATION_FLAGS": cubins + _FLAGS + constants}


def driver_version() -> int:
    """Asks without starting CUDA, so it cannot hang."""
    version = ctypes.c_int()
    with contextlib.suppress(OSError, AttributeError):
        ctypes.CDLL(LIBRARY).cuDriverGetVersion(ctypes.byref(version))
    return version.value


def dump_variables(
    folder: Path, driver_version: int, *, with_cubins: bool = False
) -> dict[str, str]:
    """`with_cubins` adds the code as it was loaded, which doubles the size of a small dump."""
    return _light(driver_version, with_cubins=with_cubins) | {
        "CUDA_ENABLE_COREDUMP_ON_EXCEPTION": "1",
        "CUDA_COREDUMP_FILE": f"{folder}/%p{DUMP_SUFFIX}",
        "CUDA_ENABLE_USER_TRIGGERED_COREDUMP": "1",
        DUMP_PIPE: f"{folder}/%p.pipe",
        # Has the tracer wait for a dump that comes late.
        "CUDADIAG_DUMP_DIR": str(folder),
    }
