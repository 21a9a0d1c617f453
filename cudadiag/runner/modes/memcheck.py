"""Every memory access and every failed call. This is the default."""

from cudadiag.model.coverage import Sight
from cudadiag.runner.modes.base import Setup
from cudadiag.runner.modes.sanitized import Sanitized
from cudadiag.runner.options import RunOptions


class Memcheck(Sanitized):
    name = "memcheck"
    sight = Sight.ACCESSES | Sight.RUNTIME_ERRORS | Sight.DRIVER_CALLS
    hindered_by_pools = True

    def is_asked_for(self, options: RunOptions) -> bool:
        return super().is_asked_for(options) or options.leaks  # no other tool finds leaks

    def flags(self, setup: Setup) -> dict[str, str]:
        flags = {
            "--padding": "128",
            "--track-stream-ordered-races": "all",
            "--check-tensor-ops": "yes",
        }
        if setup.options.leaks:
            flags["--leak-check"] = "full"
        if setup.injection.tracer:
            # The tracer reads the driver's messages itself, and they would use up the print limit.
            flags["--report-api-errors"] = "explicit"
        return flags
