"""How launchers tell a process its rank."""

import re
from collections.abc import Mapping

# tracer/process.c lists the same names.
RANK_VARIABLES = ("RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID")


def rank_in(variables: Mapping[str, str]) -> int | None:
    values = (variables.get(name, "") for name in RANK_VARIABLES)
    return next((int(value) for value in values if re.fullmatch(r"[0-9]{1,9}", value)), None)
