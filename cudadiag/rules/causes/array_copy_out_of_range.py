from cudadiag.facts.copies import Side
from cudadiag.model.report import Diagnostic
from cudadiag.model.trace import Allocation, Copy
from cudadiag.rules.incident import Incident
from cudadiag.rules.slips import Slip

CAUSE = "array-copy-out-of-range"


def _row_slip(y: int, copy: Copy, width: int, row_bytes: int, rows: int) -> Slip | None:
    for scale, name, unit in (
        (width, "the width", "elements"),
        (row_bytes, "a row's bytes", "bytes"),
    ):
        if scale > 1 and y >= rows and y % scale == 0 and y // scale + copy.height <= rows:
            return Slip(
                f"{y} is {y // scale} x {name} ({scale}), so it counts {unit}, not rows",
                f"give the offset in rows: pass {y // scale}",
            )
    return None


def _column_slip(copy: Copy, width: int, element: int) -> Slip | None:
    if element > 1 and copy.width == width * element * element:
        return Slip(
            "the width was multiplied by the element's size twice",
            f"pass a width of {width * element}",
        )
    return None


def _overrun(incident: Incident, side: Side, array: Allocation, copy: Copy) -> Diagnostic | None:
    if array.extent is None:
        return None
    width, rows, layers = array.extent[0], max(array.extent[1], 1), max(array.extent[2], 1)
    row_bytes, operand = width * array.element_size, side.operand
    has_offsets = "Array" in incident.api
    axes = (
        ("`hOffset`" if has_offsets else "y", operand.y, copy.height, rows, "rows"),
        (
            "`wOffset`" if has_offsets else "x",
            operand.x,
            copy.width,
            row_bytes or operand.x + copy.width,
            "bytes a row",
        ),
        ("z", operand.z, copy.depth, layers, "layers"),
    )
    axis = next((axis for axis in axes if axis[1] + axis[2] > axis[3]), None)
    if axis is None:
        return None
    name, start, length, limit, unit = axis
    slip = (
        _row_slip(start, copy, width, row_bytes, rows)
        if unit == "rows"
        else _column_slip(copy, width, array.element_size)
    )
    if (
        not slip
        and width != rows
        and (copy.width, copy.height) == (rows * array.element_size, width)
    ):
        slip = Slip(
            "the copy's width and height are the array's, swapped",
            "swap them, here or in the allocation",
        )
    return incident.diagnostic(
        CAUSE,
        "confirmed",
        f"{incident.call_name} runs outside its {side.name} array: {name} is {start} and the copy"
        f" takes {length} {unit}, but the array has {limit}",
        labels=[
            incident.label("call", incident.site, f"{name} is {start}"),
            incident.label(
                "allocation",
                incident.line_of(array.made),
                f"an array of {width} x {rows}{f' x {layers}' if layers > 1 else ''} elements,"
                " allocated here",
            ),
        ],
        notes=[
            slip.note
            if slip
            else (
                "a 2D copy counts x and the width in bytes, y and the height in rows; a 3D copy"
                " counts an array's x in elements"
            )
        ],
        help=[slip.help if slip else f"keep {name} plus the extent within {limit}"],
    )


def diagnose(incident: Incident) -> Diagnostic | None:
    copy = incident.call.copy if incident.call else None
    for side in incident.sides:
        if (
            copy
            and side.buffer
            and side.buffer.kind == "array"
            and (found := _overrun(incident, side, side.buffer, copy))
        ):
            return found
    if not incident.mentions("start position") or copy:
        return None
    return incident.call_diagnostic(
        CAUSE,
        "likely",
        f"{incident.call_name} starts outside its array",
        notes=incident.driver_notes,
        help=["give the row offset in rows, and the column offset in bytes", incident.rerun_advice],
    )
