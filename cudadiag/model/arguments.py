"""What each launch was given, in the user's names and types."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class KnownArguments:
    pass
