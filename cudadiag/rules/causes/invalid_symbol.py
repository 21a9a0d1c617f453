import re

from cudadiag.facts.source_text import call_arguments
from cudadiag.model.report import Diagnostic
from cudadiag.rules.incident import Incident

CAUSE = "invalid-symbol"


def diagnose(incident: Incident) -> Diagnostic | None:
    lookup = (
        incident.call.name if incident.call and incident.call.kind in ("load", "symbol") else ""
    )
    if incident.error == "cudaErrorSymbolNotFound" and incident.api.startswith(
        ("cuModuleGet", "cuLibraryGet")
    ):
        return incident.call_diagnostic(
            CAUSE,
            "confirmed",
            (
                f"the module has nothing named `{lookup}`"
                if lookup
                else f"{incident.call_name} did not find the name"
            ),
            help=['check the spelling; C++ names are mangled, so declare it `extern "C"`'],
        )
    if incident.error != "cudaErrorInvalidSymbol":
        return None
    arguments = call_arguments(incident.code_around(incident.site, after=2), incident.api)
    position = 0 if "ToSymbol" in incident.api else 1
    given = arguments[position] if len(arguments) > position else ""
    is_string = given.startswith('"') or any(
        re.search(r"Symbol\w*<char \[", f.function) for f in incident.first.stack
    )
    if is_string:
        what, fix = (
            "a string, not the symbol itself",
            f"drop the quotes{f': pass `{given.strip(chr(34))}`' if given else ''}",
        )
    elif given.startswith("&") or re.search(r"[+\[]", given):
        what, fix = (
            f"`{given}`, an address and not the symbol itself",
            "pass the bare name, and use the `offset` parameter to reach inside it",
        )
    else:
        what, fix = (
            "something that is not a device symbol",
            (
                "pass the bare name of a `__device__` or `__constant__` variable; for memory from"
                " `cudaMalloc`, use `cudaMemcpy`"
            ),
        )
    return incident.call_diagnostic(
        CAUSE,
        "confirmed" if is_string else "likely",
        f"{incident.call_name} is given {what}",
        notes=[
            ""
            if incident.evidence.run
            else "old runtimes also say this when the binary has no code for the GPU"
        ],
        help=[fix, "" if is_string else incident.rerun_advice],
    )
