"""Reads `cudadiag.toml`, or `[tool.cudadiag]` in `pyproject.toml`."""

import difflib
import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from cudadiag.model.errors import InputError
from cudadiag.model.options import Option
from cudadiag.model.policy import PROJECT_FILE, SELECTORS, FailOn, Settings, Suppression

Options = Mapping[str, Option]
"""Those of `run`, each of which is a setting too."""

_Word = Annotated[str, msgspec.Meta(pattern=r"\A\s*[^\s\x00][^\x00]*\Z")]
# Each key has a type, and the words that say it to the user.
_KINDS: Mapping[str, tuple[Any, str]] = {
    "switch": (bool, "true or false"),
    "seconds": (Annotated[float, msgspec.Meta(gt=0, le=1e9)], "a number of seconds above 0"),
    "path": (_Word, "a path or a name in quotes"),
    "folder": (_Word, "a path in quotes"),
    "launch": (_Word, 'a kernel such as "scale" or "scale:3"'),
    "words": (tuple[_Word, ...], 'a list such as ["--padding=256"]'),
}
_KEYS: Mapping[str, tuple[Any, str]] = {
    "fail-on": (FailOn, '"error", "warning" or "never"'),
    "baseline": (_Word, "a path in quotes"),
    "suppress": (list[dict[str, Any]], "a list of tables, each headed with double brackets"),
}
_SUPPRESSION_KEYS = dict.fromkeys((*SELECTORS, "reason"), (_Word, "text in quotes, not empty"))


def _unknown_key(key: str, known: Collection[str], where: str) -> InputError:
    close = difflib.get_close_matches(key[:80].lower(), known, n=1)
    advice = f"did you mean `{close[0]}`?" if close else f"the keys are {', '.join(known)}"
    return InputError(f"{where}: unknown key `{key[:80]}`; {advice}")


def _checked(
    table: Mapping[str, Any], keys: Mapping[str, tuple[Any, str]], where: str
) -> dict[str, Any]:
    values = {}
    for key, value in table.items():
        if key not in keys:
            raise _unknown_key(key, keys, where)
        kind, wanted = keys[key]
        try:
            values[key] = msgspec.convert(value, kind)
        except msgspec.ValidationError as error:
            raise InputError(f"{where}: `{key}` must be {wanted}") from error
    return values


def _suppression(table: Mapping[str, Any], where: str) -> Suppression:
    patterns = _checked(table, _SUPPRESSION_KEYS, where)
    reason = patterns.pop("reason", None)
    if reason is None:
        raise InputError(f'{where}: it has no reason; add `reason = "why this is accepted"`')
    if not patterns:
        raise InputError(f"{where}: it would match everything; add one of {', '.join(SELECTORS)}")
    return Suppression(patterns, reason)


def _own_table(data: bytes, path: Path) -> Any:
    try:
        document = tomllib.loads(data.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML ({error}); correct it") from error
    tools = document.get("tool")
    if isinstance(tools, dict) and "cudadiag" in tools:
        if path.name != PROJECT_FILE and len(document) > 1:
            raise InputError(f"{path}: drop the [tool.cudadiag] heading; it is for {PROJECT_FILE}")
        return tools["cudadiag"]
    return None if path.name == PROJECT_FILE else document


def _key_type(option: Option) -> tuple[Any, str]:
    if option.kind != "choice":
        return _KINDS[option.kind]
    *others, last = (f'"{choice}"' for choice in option.choices)
    return Literal[option.choices], f"{', '.join(others)} or {last}"


def _run_defaults(values: Mapping[str, Any], path: Path, options: Options) -> dict[str, Any]:
    run = {}
    for option in (option for option in options.values() if option.key in values):
        value = values[option.key]
        is_path = option.kind == "folder" or (option.kind == "path" and "/" in value)
        run[option.name] = str(path.absolute().parent / value) if is_path else value
    return run


def read_settings(data: bytes, path: Path, options: Options) -> Settings | None:
    """None for a `pyproject.toml` that says nothing of cudadiag. Paths start at the file."""
    table = _own_table(data, path)
    if table is None:
        return None
    if not isinstance(table, dict):
        raise InputError(f"{path}: tool.cudadiag must be a table; head it [tool.cudadiag]")
    run_keys = {option.key: _key_type(option) for option in options.values()}
    values = _checked(table, {**_KEYS, **run_keys}, str(path))
    return Settings(
        path=path,
        fail_on=values.get("fail-on", "error"),
        baseline=path.parent / values["baseline"] if "baseline" in values else None,
        suppressions=tuple(
            _suppression(entry, f"{path}, suppression {number}")
            for number, entry in enumerate(values.get("suppress", ()), 1)
        ),
        run=_run_defaults(values, path, options),
    )
