"""What `doctor` prints."""

import json
from dataclasses import asdict

from cudadiag import __version__
from cudadiag.cuda.architectures import release_name
from cudadiag.model.machine import Checkup, Status, Tool
from cudadiag.model.wording import dotted
from cudadiag.render.layout import Layout, Style
from cudadiag.render.plain import printable

_STYLES: dict[Status, Style | None] = {
    "ok": "good", "warning": "warning", "problem": "bad", "skipped": None,
}  # fmt: skip
_STATUS_WIDTH, _NAME_WIDTH = 9, 13
_READY = "`cudadiag run` can check programs on this machine."
_NOT_READY = (
    "`cudadiag run` cannot check programs on this machine. `analyze`, `explain`, `inspect` and "
    "`demo` work without a GPU."
)


def as_text(checkup: Checkup, layout: Layout) -> str:
    lines = []
    for check in checkup.checks:
        lead = f"{check.status:{_STATUS_WIDTH}}{check.name:{_NAME_WIDTH}}"
        first, *rest = layout.wrap(printable(check.message), lead)
        status = layout.styled(check.status, _STYLES[check.status])
        lines += [status + first.removeprefix(check.status), *rest]
        for fix in check.help:
            lines += layout.wrap(printable(fix), f"{'':{len(lead)}}help: ")
    return "\n".join(
        [*lines, "", *layout.wrap(_READY if checkup.ready else _NOT_READY, "", "bold")]
    )


def _tool(tool: Tool) -> dict[str, str | None] | None:
    return None if tool.problem else {"path": tool.path, "version": dotted(tool.version)}


def as_json(checkup: Checkup) -> str:
    machine, driver = checkup.machine, checkup.machine.driver
    loaded = {
        "path": driver.library,
        "version": release_name(driver.version) if driver.version else None,
        "kernel_module": machine.kernel_module,
    }
    fields = {
        "schema": 1,
        "ready": checkup.ready,
        "cudadiag": __version__,
        "checks": list(map(asdict, checkup.checks)),
        "driver": None if driver.problem else loaded,
        "devices": [
            {"ordinal": d.ordinal, "name": d.name, "arch": d.arch, "memory": d.memory}
            for d in driver.devices
        ],
        "toolkit": _tool(machine.toolkit),
        "sanitizer": _tool(machine.sanitizer),
        "tracer": None if machine.tracer.problem else {"path": machine.tracer.path},
    }
    return json.dumps(fields, indent=2)
