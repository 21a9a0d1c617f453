"""Reads of device memory that was never written."""

from cudadiag.model.coverage import Sight
from cudadiag.runner.modes.sanitized import Sanitized


class Initcheck(Sanitized):
    name = "initcheck"
    sight = Sight.UNINITIALIZED_READS
    hindered_by_pools = True
