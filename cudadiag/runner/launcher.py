"""Tells whether a launcher started several copies of cudadiag."""

import os

from cudadiag.cuda.ranks import rank_in

# A variable that shows which launcher is at work, and the one that holds its number of ranks.
_SIZES = {
    "RANK": "WORLD_SIZE",
    "OMPI_COMM_WORLD_RANK": "OMPI_COMM_WORLD_SIZE",
    "PMI_RANK": "PMI_SIZE",
    "SLURM_STEP_ID": "SLURM_STEP_NUM_TASKS",
    "PMIX_RANK": "",
}


def _size_text() -> str | None:
    return next((os.getenv(size, "") for sign, size in _SIZES.items() if sign in os.environ), None)


def number_of_ranks() -> int | None:
    size = _size_text() or ""
    return int(size) if size.isdecimal() else None


def rank_among_many() -> int | None:
    """This process's rank, unless it is known to be the only one."""
    # Slurm calls a batch script rank 0, although it runs once. Only a job step has many copies.
    is_batch_script = _size_text() is None and "SLURM_JOB_ID" in os.environ
    rank = rank_in(os.environ)
    return None if rank == 0 and (number_of_ranks() == 1 or is_batch_script) else rank
