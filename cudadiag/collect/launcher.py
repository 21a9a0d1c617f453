"""Tells whether a launcher started several copies of cudadiag."""

import os

from cudadiag.collect.record import own_rank

# A variable that shows which launcher is at work, and the one that holds its number of ranks.
_SIZES = {
    "RANK": "WORLD_SIZE",
    "OMPI_COMM_WORLD_RANK": "OMPI_COMM_WORLD_SIZE",
    "PMI_RANK": "PMI_SIZE",
    "SLURM_STEP_ID": "SLURM_STEP_NUM_TASKS",
    "PMIX_RANK": "",
}


def rank_among_many() -> int | None:
    """This process's rank, unless it is known to be the only one."""
    size = next((os.getenv(size, "") for sign, size in _SIZES.items() if sign in os.environ), None)
    # Slurm calls a batch script rank 0, although it runs once. Only a job step has many copies.
    is_batch_script = size is None and "SLURM_JOB_ID" in os.environ
    rank = own_rank()
    return None if rank == 0 and (size == "1" or is_batch_script) else rank
