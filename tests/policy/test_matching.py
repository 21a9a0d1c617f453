"""The index of suppressions finds what trying each one would, and tries few."""

from dataclasses import replace
from fnmatch import fnmatchcase

from hypothesis import given
from hypothesis import strategies as st

from cudadiag.model.policy import Suppression
from cudadiag.policy import matching
from tests.fuzzing import SEEDED
from tests.render.made_up import FINDINGS, OVERFLOW


@SEEDED
@given(
    st.lists(st.text("ab*?[]!", min_size=1, max_size=5)), st.text("ab[]", min_size=1, max_size=4)
)
def test_it_agrees_with_plain_matching(patterns, kernel):
    index = matching.Suppressions([Suppression({"kernel": each}, "why") for each in patterns])
    assert index.covering(replace(OVERFLOW, kernel=kernel), FINDINGS) == [
        number
        for number, each in enumerate(patterns)
        if each == kernel or fnmatchcase(kernel, each)
    ]


def test_a_finding_is_compared_only_with_suppressions_that_may_fit(monkeypatch):
    tried = []
    monkeypatch.setattr(matching, "fnmatchcase", lambda _, pattern: tried.append(pattern) or True)
    patterns = [{"cause": OVERFLOW.cause, "kernel": f"*_{number}_*"} for number in range(1000)]
    index = matching.Suppressions([Suppression(each, "why") for each in patterns])
    assert index.covering(replace(OVERFLOW, kernel="scale_77_rows"), FINDINGS) == [77]
    assert tried == ["*_77_*"]
