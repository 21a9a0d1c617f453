"""Tells whether a launcher started several copies of cudadiag."""

import os

from cudadiag.cuda.ranks import launched_as

_SIGNS_OF_MANY = ("RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "SLURM_STEP_ID")


def number_of_ranks() -> int | None:
    rank = launched_as(os.environ)
    return rank.size if rank else None


def rank_among_many() -> int | None:
    """This process's rank, unless it is known to be the only one."""
    rank = launched_as(os.environ)
    # Slurm calls a batch script rank 0, although it runs once. Only a job step has many copies.
    is_batch_script = "SLURM_JOB_ID" in os.environ and not os.environ.keys() & _SIGNS_OF_MANY
    if rank is None or (rank.number == 0 and (rank.size == 1 or is_batch_script)):
        return None
    return rank.number
