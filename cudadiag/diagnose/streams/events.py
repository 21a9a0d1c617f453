"""What the stream check hands to the rules."""

from dataclasses import dataclass
from typing import NamedTuple

from cudadiag.diagnose.streams.overlap import Overlap
from cudadiag.diagnose.streams.sides import Side
from cudadiag.model.events import Event
from cudadiag.model.ordering import Pair


class Judged(NamedTuple):
    pair: Pair
    earlier: Side
    later: Side
    overlap: Overlap


@dataclass(frozen=True, slots=True, kw_only=True)
class Conflict(Event):
    """`others` are the pairs that the same wait would order, or that come from the same lines."""

    shown: Judged
    others: tuple[Judged, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class HostChange(Event):
    pair: Pair
    copy: Side
