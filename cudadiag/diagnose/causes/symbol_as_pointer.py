from cudadiag.diagnose.cause import Cause
from cudadiag.diagnose.incident import Incident
from cudadiag.diagnose.memory.bad_access import ILLEGAL_ADDRESS, access_label, bad_access
from cudadiag.model.report import Diagnostic
from cudadiag.model.trace import Variable

CAUSE = Cause("symbol-as-pointer", certain_from_arguments=True)


def _why(symbol: Variable) -> str:
    return f"in host code, `{symbol.name}` names a stand-in in host memory, not the data on the GPU"


def _in_copy(incident: Incident) -> Diagnostic | None:
    for side in incident.sides:
        symbol = side.place.variable
        if symbol and side.place.kind == "symbol" and side.operand.kind != "host":
            proper = "cudaMemcpyToSymbol" if side.name == "destination" else "cudaMemcpyFromSymbol"
            use = "" if "Memset" in incident.api else f"use `{proper}` with `{symbol.name}`, or "
            return incident.diagnostic(
                CAUSE,
                "confirmed",
                f"`{symbol.name}` is a {symbol.space} symbol, but it is passed to"
                f" {incident.call_name} as a pointer",
                labels=[incident.label("call", incident.site, f"the {side.name} is {side.place}")],
                notes=[_why(symbol)],
                help=[f"{use}pass the result of `cudaGetSymbolAddress`"],
            )
    return None


def diagnose(incident: Incident) -> Diagnostic | None:
    access = bad_access(incident)
    if access is None:
        return _in_copy(incident)
    pointer = access.through("symbol")
    place = pointer.place if pointer else access.place
    if place is None or place.kind != "symbol" or place.variable is None:
        return None
    symbol = place.variable
    upload = incident.line_of(pointer.upload) if pointer else None
    return incident.diagnostic(
        CAUSE,
        access.confidence,
        f"`{symbol.name}` is a {symbol.space} symbol, but it is passed to {incident.kernel_name} as"
        " a pointer",
        at=incident.site,
        labels=[
            incident.launch_label(f"{pointer} is {place}" if pointer else ""),
            incident.label("call", upload, "that address was copied to the GPU here"),
            access_label(incident, "through it here"),
        ],
        notes=[_why(symbol)],
        help=[
            f"use `{symbol.name}` directly in the kernel, or pass the result of"
            " `cudaGetSymbolAddress`"
        ],
        error=ILLEGAL_ADDRESS,
    )
