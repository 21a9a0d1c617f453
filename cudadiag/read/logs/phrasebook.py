"""All the phrases that a log is searched for."""

from collections.abc import Callable, Mapping
from functools import cached_property

from cudadiag.cuda.error_phrases import own_meanings
from cudadiag.model.phrases import Meaning
from cudadiag.read.logs.phrases import Phrases


class Phrasebook:
    """CUDA's own words, and those that the causes list. Nothing is built until it is needed."""

    def __init__(self, of_causes: Callable[[], Mapping[str, Meaning]]) -> None:
        self._of_causes = of_causes

    @cached_property
    def meanings(self) -> dict[str, Meaning]:
        return {**own_meanings(), **self._of_causes()}

    @cached_property
    def phrases(self) -> Phrases:
        return Phrases(self.meanings)
