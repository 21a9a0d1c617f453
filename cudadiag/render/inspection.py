"""What `inspect` prints."""

import json
from collections.abc import Iterator

from cudadiag.cuda.architectures import release_name
from cudadiag.model.gpu import Target
from cudadiag.model.inspection import Contents, Fit, Inspection, Verdict
from cudadiag.model.wording import dotted
from cudadiag.render.layout import Layout, Style
from cudadiag.render.plain import printable

_MEMBERS_SHOWN = 8
_KINDS = {"sass": "machine code", "ptx": "PTX", "lto": "link-time IR"}
_FITS: dict[Fit, tuple[str, Style]] = {
    "runs": ("runs on", "good"),
    "partly": ("runs only in part on", "warning"),
    "cannot-run": ("cannot run on", "bad"),
    "unknown": ("may not run on", "warning"),
}
_LINE_INFO = {
    "all": "yes",
    "some": "only in part; build all of it with -lineinfo",
    "none": "no; build with -lineinfo to get source lines in reports",
}


def _ptx_version(target: Target) -> str | None:
    return dotted(target.ptx_version) if target.ptx_version else None


def _release(version: int) -> str | None:
    return release_name(version) if version else None


def _target(target: Target, count: int, total: int) -> str:
    version = _ptx_version(target)
    details = [version and f"version {version}", f"in {count:,}" if count < total else None]
    shown = ", ".join(filter(None, details))
    return f"{target} ({shown})" if shown else str(target)


def _contents(contents: Contents, layout: Layout) -> Iterator[str]:
    total, counts = len(contents.modules), contents.targets
    rows = {"fat binaries": f"{total:,}" if total > 1 else ""}
    for kind, label in _KINDS.items():
        held = [_target(t, count, total) for t, count in counts.items() if t.kind == kind]
        rows[label] = ", ".join(held) or ("" if kind == "lto" else "none")
    rows["line info"] = _LINE_INFO[contents.line_info] if contents.line_info else "unknown"
    rows["line info"] += " (judged by a sample)" if contents.sampled and contents.line_info else ""
    rows["built with"] = f"CUDA {release_name(contents.toolkit)}" if contents.toolkit else ""
    for label, value in rows.items():
        yield from layout.wrap(value, f"  {label + ':':14}")


def _verdict(verdict: Verdict, layout: Layout) -> Iterator[str]:
    words, style = _FITS[verdict.outcome]
    gpu = f"sm_{verdict.gpu.arch}" + (f" ({verdict.gpu.name})" if verdict.gpu.name else "")
    yield from layout.wrap(printable(f"{words} {gpu}: {verdict.message}"), style=style)
    if verdict.members:
        more = len(verdict.members) - _MEMBERS_SHOWN
        names = ", ".join(verdict.members[:_MEMBERS_SHOWN])
        names += f" and {more:,} more" if more > 0 else ""
        yield from layout.wrap(printable(f"no fitting code in {names}"), "  note: ")
    for lead, texts in (("  note: ", verdict.notes), ("  help: ", verdict.help)):
        for text in texts:
            yield from layout.wrap(text, lead)
    for system, setting in verdict.settings.items():
        yield f"        {system + ':':9}{layout.styled(setting, 'code')}"
    if verdict.cause:
        yield f"  more: cudadiag explain {verdict.cause}"


def as_text(inspection: Inspection, layout: Layout) -> str:
    contents = inspection.contents
    kind = {"ptx": "PTX", "unknown": "file"}.get(contents.kind, contents.kind.replace("-", " "))
    lines = [layout.styled(f"{printable(inspection.file)}: {kind}", "bold")]
    lines += _contents(contents, layout) if contents.modules else ()
    for verdict in inspection.verdicts:
        lines += ["", *_verdict(verdict, layout)]
    if inspection.message:
        lines += ["", *layout.wrap(inspection.message)]
    return "\n".join(lines)


def _verdict_fields(verdict: Verdict) -> dict[str, object]:
    gpu = verdict.gpu
    return {
        "gpu": {"arch": gpu.arch, "name": gpu.name, "driver": _release(gpu.driver_version)},
        "outcome": verdict.outcome,
        "cause": verdict.cause,
        "message": verdict.message,
        "fitting": verdict.fitting,
        "uses": list(dict.fromkeys(map(str, verdict.uses))),
        "members": verdict.members,
        "notes": verdict.notes,
        "help": verdict.help,
        "settings": {system.lower(): setting for system, setting in verdict.settings.items()},
    }


def as_json(inspection: Inspection) -> str:
    contents = inspection.contents
    targets = [
        {
            "name": str(target),
            "kind": target.kind,
            "arch": target.arch,
            "suffix": target.suffix,
            "ptx_version": _ptx_version(target),
            "fat_binaries": count,
        }
        for target, count in contents.targets.items()
    ]
    fields = {
        "schema": 1,
        "outcome": inspection.outcome,
        "message": inspection.message,
        "file": inspection.file,
        "kind": contents.kind,
        "fat_binaries": len(contents.modules),
        "targets": targets,
        "line_info": contents.line_info,
        "toolkit": _release(contents.toolkit),
        "sampled": contents.sampled,
        "verdicts": [_verdict_fields(verdict) for verdict in inspection.verdicts],
    }
    return json.dumps(fields, indent=2)
