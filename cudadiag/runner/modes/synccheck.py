"""Barriers that the wrong threads reach."""

from cudadiag.model.coverage import Sight
from cudadiag.runner.modes.sanitized import Sanitized


class Synccheck(Sanitized):
    name = "synccheck"
    sight = Sight.BARRIERS
