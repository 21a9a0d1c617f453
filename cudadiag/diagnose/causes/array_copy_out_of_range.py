from typing import NamedTuple

from cudadiag.diagnose.cause import Cause
from cudadiag.diagnose.incident import Incident
from cudadiag.diagnose.memory.copies import Side
from cudadiag.diagnose.memory.mistakes import Mistake
from cudadiag.model.report import Diagnostic
from cudadiag.model.trace import Copy

CAUSE = Cause("array-copy-out-of-range")
_UNITS = (
    "a 2D copy counts x and the width in bytes, y and the height in rows; a 3D copy counts an"
    " array's x in elements"
)


class _Axis(NamedTuple):
    name: str
    start: int
    length: int
    limit: int
    unit: str


def _mistake(
    axis: _Axis, copy: Copy, width: int, rows: int, element: int, *, has_extent: bool
) -> Mistake | None:
    y = axis.start
    scales = ((width, "the width", "elements"), (width * element, "a row's bytes", "bytes"))
    for scale, name, unit in scales if axis.unit == "rows" else ():
        if scale > 1 and y >= rows and y % scale == 0 and y // scale + copy.height <= rows:
            return Mistake(
                f"{y} is {y // scale} x {name} ({scale}), so it counts {unit}, not rows",
                f"give the offset in rows: pass {y // scale}",
            )
    if axis.unit != "rows" and element > 1 and copy.width == width * element * element:
        if has_extent:
            note = f"with an array, an extent counts elements; {width * element} is a row's bytes"
            return Mistake(note, f"drop the `sizeof` from the extent's width: pass {width}")
        note = "the width was multiplied by the element's size twice"
        return Mistake(note, f"pass a width of {width * element}")
    if width != rows and (copy.width, copy.height) == (rows * element, width):
        note = "the copy's width and height are the array's, swapped"
        return Mistake(note, "swap them, here or in the allocation")
    return None


def _overrun(incident: Incident, side: Side, copy: Copy) -> Diagnostic | None:
    array, at = side.buffer, side.operand
    if array is None or array.kind != "array" or array.extent is None:
        return None
    width, rows, layers = array.extent[0], max(array.extent[1], 1), max(array.extent[2], 1)
    row_bytes = width * array.element_size or at.x + copy.width  # an unknown format fits
    x_name, y_name = ("`wOffset`", "`hOffset`") if "Array" in incident.api else ("x", "y")
    axes = (
        _Axis(y_name, at.y, copy.height, rows, "rows"),
        _Axis(x_name, at.x, copy.width, row_bytes, "bytes a row"),
        _Axis("z", at.z, copy.depth, layers, "layers"),
    )
    axis = next((axis for axis in axes if axis.start + axis.length > axis.limit), None)
    if axis is None:
        return None
    has_extent = incident.api.startswith("cudaMemcpy3D")
    mistake = _mistake(axis, copy, width, rows, array.element_size, has_extent=has_extent)
    shape = f"{width} x {rows}{f' x {layers}' if layers > 1 else ''}"
    allocated = f"an array of {shape} elements, allocated here"
    return incident.diagnostic(
        CAUSE,
        "confirmed",
        f"{incident.call_name} runs outside its {side.name} array: {axis.name} is {axis.start} and"
        f" the copy takes {axis.length} {axis.unit}, but the array has {axis.limit}",
        labels=[
            incident.label("call", incident.site, f"{axis.name} is {axis.start}"),
            incident.label("allocation", incident.line_of(array.made), allocated),
        ],
        notes=[mistake.note if mistake else _UNITS],
        help=[mistake.help if mistake else f"keep {axis.name} plus the extent within {axis.limit}"],
    )


def diagnose(incident: Incident) -> Diagnostic | None:
    if copy := incident.call.copy if incident.call else None:
        return next(filter(None, (_overrun(incident, side, copy) for side in incident.sides)), None)
    if not incident.mentions("start position"):
        return None
    return incident.call_diagnostic(
        CAUSE,
        "likely",
        f"{incident.call_name} starts outside its array",
        notes=incident.driver_notes,
        help=["give the row offset in rows, and the column offset in bytes", incident.rerun_advice],
    )
