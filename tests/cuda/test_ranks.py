import pytest

from cudadiag.cuda.ranks import launched_as

MPI = "OMPI_COMM_WORLD_RANK=3 OMPI_COMM_WORLD_SIZE=4"
SRUN = "SLURM_PROCID=2 SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=4"


@pytest.mark.parametrize(
    ("variables", "rank"),
    [
        ("", None),
        ("RANK=first", None),
        ("RANK=1 WORLD_SIZE=2", (1, 2)),
        (f"RANK=0 {MPI}", (3, 4)),
        (f"RANK=0 WORLD_SIZE=1 {SRUN}", (2, 4)),
        (f"PMIX_RANK=2 {SRUN}", (2, 4)),
        (f"RANK=25 LOCAL_RANK=1 WORLD_SIZE=32 {MPI}", (25, 32)),
        ("RANK=5 WORLD_SIZE=8 SLURM_PROCID=0", (5, 8)),
    ],
)
def test_the_innermost_launcher_gives_the_rank(variables, rank):
    assert launched_as(dict(pair.split("=") for pair in variables.split())) == rank
