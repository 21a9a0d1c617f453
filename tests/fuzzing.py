"""Seeded damage for the property tests. CUDADIAG_FUZZ_EXAMPLES makes the search longer."""

import os

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

SEEDED = settings(
    max_examples=int(os.environ.get("CUDADIAG_FUZZ_EXAMPLES", "100")),
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)


def overwrites(*spans):
    """A few edits, each a position in one of the spans and the bytes to put there."""
    position = st.one_of(st.integers(start, end - 1) for start, end in spans)
    patch = st.one_of(st.binary(min_size=1, max_size=4), st.sampled_from([b"\xff" * 8, bytes(8)]))
    return st.lists(st.tuples(position, patch), min_size=1, max_size=6)


def damaged(data, edits):
    changed = bytearray(data)
    for position, patch in edits:
        changed[position : position + len(patch)] = patch[: len(data) - position]
    return bytes(changed)
