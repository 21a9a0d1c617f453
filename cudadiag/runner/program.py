"""Says why a program cannot be started."""

import errno
import os
import shutil

from cudadiag.model.errors import InputError

_LONGEST_FIRST_LINE = 256


def _check_interpreter(program: str, path: str) -> None:
    try:
        with open(path, "rb") as file:
            first_line = file.readline(_LONGEST_FIRST_LINE)
    except OSError:
        return  # a binary may be executable and not readable
    words = first_line[2:].split() if first_line.startswith(b"#!") else []
    if words and first_line.endswith(words[0] + b"\r\n"):
        raise InputError(f"{program} has Windows line endings; convert it, as with `dos2unix`")
    if words and not os.path.exists(interpreter := os.fsdecode(words[0].partition(b"\0")[0])):
        raise InputError(f"{program} needs {interpreter}, which was not found; correct its #! line")


def check_program(program: str) -> None:
    if not program:
        raise InputError("the program's name is empty; check any variable that should hold it")
    if path := shutil.which(program):
        _check_interpreter(program, path)
    elif os.path.isdir(program):
        raise InputError(f"{program} is a folder; give the program to run")
    elif not os.path.isfile(program):
        raise InputError(f"{program} was not found; check the path, or build it first")
    elif os.access(program, os.X_OK):
        raise InputError(f"{program} cannot be run; write ./{program}")
    elif program.endswith(".py"):
        raise InputError(f"{program} is not executable; run it as `cudadiag run python3 {program}`")
    else:
        raise InputError(f"{program} cannot be run; try `chmod +x {program}`")


def check_refusal(program: str, error: OSError) -> None:
    """Raises InputError if the file, and not the machine, is why the system did not start it."""
    if error.errno in (errno.ENOEXEC, errno.ENOENT, errno.EACCES):
        raise InputError(
            f"{program} cannot be run ({error.strerror}); a script needs a #! line, and a binary"
            " must be built for this machine"
        ) from error
