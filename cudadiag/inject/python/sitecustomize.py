"""Runs at the start of every Python under `cudadiag run`, which need not have cudadiag installed.

It and `_cudadiag_hook` must work on Python 3.8, and must never make a correct program fail.
"""

import os
import sys


def _run_the_users_own() -> None:
    """Takes this folder off the path, and imports the sitecustomize that it was hiding."""
    here = os.path.dirname(__file__)
    sys.path[:] = [entry for entry in sys.path if entry != here]
    this_module = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ModuleNotFoundError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", this_module)


if __name__ == "sitecustomize":
    __import__("_cudadiag_hook").start()
    _run_the_users_own()
