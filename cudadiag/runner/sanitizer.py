"""Chooses compute-sanitizer's flags."""

from pathlib import Path

from cudadiag.host.sanitizer import Sanitizer
from cudadiag.model.errors import InputError
from cudadiag.recording.tool_files import TEXT_FILE, XML_FILE
from cudadiag.runner.options import RunOptions

# cudadiag could not read the findings if the user changed these.
_RESERVED = ("--log-file", "--save", "--xml", "--prefix", "--quiet", "-q", "--tool", "--read",
             "--mode", "--require-cuda-init", "--print-level", "--check-exit-code",
             "--error-exitcode")  # fmt: skip
_FILTERS = ("--kernel-name", "--kernel-regex", "--launch-count", "--launch-skip", "-c", "-s",
            "--nvtx-include", "--nvtx-exclude", "--target-processes", "--suppressions",
            "--report-api-errors")  # fmt: skip
_AFTER_A_FAULT = "--destroy-on-device-error"
# The tracer finds a kernel's last parameter by asking for one too many.
_TRACER_QUESTIONS = """<?xml version="1.0" encoding="utf-8"?>
<ComputeSanitizerOutput><record><kind>Api</kind>
<what><api>cu(Func|Kernel)Get(ParamInfo|ParamCount|Name)</api></what>
</record></ComputeSanitizerOutput>
"""


def _flags_in(arguments: tuple[str, ...]) -> list[str]:
    return [argument.split("=")[0] for argument in arguments if argument.startswith("-")]


def check_arguments(arguments: tuple[str, ...]) -> None:
    for flag in _flags_in(arguments):
        if flag in _RESERVED:
            raise InputError(
                f"cudadiag sets the sanitizer's {flag} itself; drop that --sanitizer-arg"
            )


def filters_in(arguments: tuple[str, ...]) -> list[str]:
    """The user's sanitizer flags that may leave part of the program unchecked."""
    return [
        flag for flag in _flags_in(arguments) if flag.startswith(_FILTERS[:4]) or flag in _FILTERS
    ]


def keeps_going(options: RunOptions) -> bool:
    """Whether a fault ends only its kernel. The user's own sanitizer flag wins."""
    given = " ".join(options.sanitizer_args).replace("=", " ")
    return f"{_AFTER_A_FAULT} kernel" in given if _AFTER_A_FAULT in given else options.keep_going


def print_limit(options: RunOptions) -> int:
    """How many reports the whole run may print. One from pytest takes some 20 KB of 256 MB."""
    return 8000 if keeps_going(options) else 1000


def sanitizer_command(
    sanitizer: Sanitizer,
    own_flags: dict[str, str],
    options: RunOptions,
    folder: Path,
    tracer: Path | None,
) -> list[str]:
    """The command up to the program. Its output goes to `folder`, out of the program's reach."""
    pattern = str(folder).replace("%", "%%")
    flags = own_flags | {
        "--log-file": f"{pattern}/{TEXT_FILE}",
        "--target-processes": "all",
        "--print-limit": str(print_limit(options)),
        "--max-connections": "1024",
        "--launch-timeout": "0",
    }
    if options.keep_going:
        flags[_AFTER_A_FAULT] = "kernel"
    if sanitizer.has("--xml"):
        flags |= {
            "--xml": "yes" if sanitizer.has("--xml arg") else "",
            "--save": f"{pattern}/{XML_FILE}",
        }
    if tracer:
        suppressions = tracer.with_name("suppressions.xml")
        suppressions.write_text(_TRACER_QUESTIONS)
        flags |= {"--preload-library": str(tracer), "--suppressions": str(suppressions)}
    overridden = _flags_in(options.sanitizer_args)
    chosen = [(f, value) for f, value in flags.items() if sanitizer.has(f) and f not in overridden]
    return [
        sanitizer.path,
        *(part for pair in chosen for part in pair if part),
        *options.sanitizer_args,
    ]
