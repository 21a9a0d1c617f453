"""The baseline file: versioned JSON, sorted and free of line numbers so that it diffs well."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

import msgspec

from cudadiag.model.errors import InputError
from cudadiag.model.policy import KnownFinding

VERSION = 1
_VERSION_KEY = "cudadiag-baseline"


def _damaged(name: str, problem: object) -> InputError:
    return InputError(
        f"{name} is not a cudadiag baseline, or is damaged ({problem}); restore it, or delete it"
        " and run with --update-baseline"
    )


def read_baseline(data: bytes, name: str) -> tuple[KnownFinding, ...]:
    try:
        document = msgspec.json.decode(data.decode("utf-8-sig"), type=dict[str, Any])
        version = document.get(_VERSION_KEY)
        if type(version) is not int or version < 1:
            raise _damaged(name, "it has no version")
        if version > VERSION:
            raise InputError(
                f"{name} is a newer baseline than this cudadiag reads (version {version}, not"
                f" {VERSION}); upgrade cudadiag"
            )
        return msgspec.convert(document.get("findings"), tuple[KnownFinding, ...])
    except (msgspec.MsgspecError, ValueError, RecursionError) as error:
        raise _damaged(name, error) from error


def baseline_text(findings: Iterable[KnownFinding]) -> str:
    document = {_VERSION_KEY: VERSION, "findings": [asdict(known) for known in sorted(findings)]}
    return json.dumps(document, indent=2, ensure_ascii=False) + "\n"
