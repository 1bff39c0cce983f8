"""Which spacing a scan gets: the header's where a retina can have it, else the user's, and never a guess."""

import math
from collections.abc import Sequence

from monai_ext.io.bad_files import BadFile
from monai_ext.io.formats.image import Zooms
from monai_ext.volume import Spacing

# For (lateral, axial, B-scan), in mm: the smallest step, the largest step and the largest extent.
_LIMITS = ((0.0005, 0.2, 40.0), (0.0003, 0.05, 15.0), (0.0005, 3.0, 30.0))
_AGREEMENT = 0.01
# Only a raster of this few lines can really have them 1 mm apart.
_SPARSE_RASTER = 9
ASK_FOR_OPTION = (
    "Give --spacing LATERAL,AXIAL,BSCAN in mm, or `spacing` in the data list. Typical: Cirrus 0.0117,0.00196,0.047; "
    "Spectralis 0.0114,0.00387,0.12; Topcon 0.0117,0.0026,0.047."
)
ASK_FOR_ARGUMENT = "Give spacing=(lateral, axial, B-scan) in mm, such as (0.0114, 0.00387, 0.12)."


def settle_spacing(
    header: Zooms, stated: Sequence[float] | None, shape: Sequence[int], *, raster: bool, ask: str
) -> tuple[Spacing, tuple[str, ...]]:
    """Return the spacing of a scan of (A-scan, depth, B-scan) `shape`, and a note if `stated` was overruled.

    One `--spacing` serves a whole batch, so it only fills in what a header lacks and never replaces a plausible value.
    """
    count = 3 if raster else 2
    known = _trusted(header[:count], shape)
    if stated is None:
        values, notes = known, []
        if raster and shape[2] <= _SPARSE_RASTER and _is_one(header[2]):
            values = (*known[:2], header[2])
            notes = ["The file puts its B-scans exactly 1 mm apart. If that is a placeholder, give --spacing."]
        if None in values:
            raise BadFile(f"{_complaint(header[:count], shape)}. {ask}")
    else:
        given = (*_checked(stated, shape[:count], ask), None)[:count]
        values = tuple(own or other for own, other in zip(known, given, strict=True))
        if not all(value is None or _plausible(value, axis, shape) for axis, value in enumerate(values)):
            raise BadFile(f"the given spacing {_extent(values, shape)}, which no retinal scan has. {ask}")
        differs = any(a and b and not math.isclose(a, b, rel_tol=_AGREEMENT) for a, b in zip(known, given, strict=True))
        notes = [f"The file's own spacing ({_text(values)} mm) is used, not the given {_text(given)} mm."] * differs
    # Only the B-scan distance can still be unknown.
    lateral, axial, *bscan = (float(value) for value in values if value is not None)
    return Spacing(lateral, axial, bscan[0] if bscan else None), tuple(notes)


def _plausible(step: float, axis: int, shape: Sequence[int]) -> bool:
    smallest, largest, extent = _LIMITS[axis]
    return smallest <= step <= largest and step * (shape[axis] - 1) <= extent


def _trusted(header: Zooms, shape: Sequence[int]) -> Zooms:
    """The header's values, with None for those that cannot be believed."""
    known = [step if step and _plausible(step, axis, shape) else None for axis, step in enumerate(header)]
    if any(step and not kept for step, kept in zip(header[:2], known[:2], strict=True)):
        return (None,) * len(header)
    return tuple(None if _is_one(step) else step for step in known)


def _is_one(step: float | None) -> bool:
    """Writers put 1 where they were told nothing."""
    return step is not None and math.isclose(step, 1, rel_tol=1e-6)


def _checked(stated: Sequence[float], shape: Sequence[int], ask: str) -> tuple[float, ...]:
    try:
        values = tuple(float(step) for step in stated if step is not None)
    except (TypeError, ValueError):
        values = ()
    if len(values) not in (2, 3) or not all(step > 0 for step in values[: len(shape)]):
        raise BadFile(f"the given spacing {stated} is not two or three positive numbers. {ask}")
    return values


def _complaint(header: Zooms, shape: Sequence[int]) -> str:
    if missing := [name for name, step in zip(("lateral", "axial", "B-scan"), header, strict=False) if not step]:
        return f"states no {' or '.join(missing)} spacing" if any(header) else "states no usable spacing"
    in_microns = tuple(step and step / 1000 for step in header)
    hint = f" (if it means microns, that is {_text(in_microns)})" if max(filter(None, header)) > 1.5 else ""
    hint *= None not in _trusted(in_microns, shape)
    return f"its spacing {_extent(header, shape)}, which is a placeholder or implausible for a retina{hint}"


def _text(values: Zooms) -> str:
    return ",".join(f"{value:.4g}" for value in values if value is not None)


def _extent(values: Zooms, shape: Sequence[int]) -> str:
    sides = " x ".join(f"{step * size:.4g}" for step, size in zip(values, shape, strict=False) if step)
    return f"{_text(values)} mm makes a field of {sides} mm"
