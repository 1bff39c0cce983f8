"""What a user says about the size of a scan, in the one form that options, configs, data lists and records share."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

from monai_ext.errors import UserError

FIELD = "field"
"""The numbers are the width, depth and length of the scanned field, and not the size of a voxel."""
OVERRIDE = "override"
"""The numbers replace those of the header, and do not just fill in what it lacks."""

GivenSpacing = Sequence[float | str]
"""Two or three lengths in mm, along (A-scan, depth[, B-scan]), followed by any of the words `FIELD` and `OVERRIDE`."""


def parse_spacing(value: Any) -> tuple[float | str, ...]:
    """A `GivenSpacing` from a sequence, or from text such as `0.0117,0.002,0.047` or `6 x 2 x 6 mm field`."""
    if isinstance(value, str):
        items = _split(value)
    else:
        items = [item for item in value if item is not None] if isinstance(value, Iterable) else []
    words = [word for word in (FIELD, OVERRIDE) if word in items]
    try:
        lengths = [float(item) for item in items if item not in words and not isinstance(item, bool)]
    except (TypeError, ValueError):
        lengths = []
    if len(lengths) not in (2, 3) or not all(0 < length < math.inf for length in lengths):
        raise UserError(
            f"is {value!r}. Give lateral, axial and B-scan as numbers in mm, such as 0.0117, 0.002, 0.047, "
            f"or the width, depth and length of the field, such as 6, 2, 6, {FIELD}."
        )
    return (*lengths, *words)


def join_spacing(spacing: Any = None, field_mm: Any = None, override_header: bool = False) -> Any:
    """One `GivenSpacing`, or None, from the three arguments that the commands and the Python API take."""
    if spacing is not None and field_mm is not None:
        raise UserError("Give either spacing or field_mm: each follows from the other.")
    if field_mm is None and not override_header:
        return spacing
    if spacing is None and field_mm is None:
        raise UserError("override_header needs a spacing or field_mm to put in the header's place.")
    try:
        given = list(parse_spacing(spacing if field_mm is None else field_mm))
    except UserError as error:
        raise UserError(f"{'spacing' if field_mm is None else 'field_mm'} {error}") from None
    if field_mm is not None:
        given.append(FIELD)
    if override_header:
        given.append(OVERRIDE)
    return list(parse_spacing(given))


def _split(text: str) -> list[Any]:
    words = re.findall(f"{FIELD}|{OVERRIDE}", text.casefold())
    numbers = re.sub(f"{FIELD}|{OVERRIDE}|mm", "", text.casefold()).strip("[]()'\", ")
    parts = re.split(r"(?:,?[\s;|x\N{MULTIPLICATION SIGN}])+", numbers)
    # A comma is a decimal comma only where something else separates the numbers.
    if len(parts) > 1 and "." not in numbers:
        return [part.replace(",", ".") for part in parts] + words
    return [number for part in parts for number in part.split(",") if number] + words
