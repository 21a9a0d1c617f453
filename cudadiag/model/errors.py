"""cudadiag's own failures."""


class InputError(Exception):
    """Wrong usage or an unreadable input. The message says what to do next."""
