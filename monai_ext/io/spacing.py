"""Which spacing a scan gets: the header's where a retina can have it, else the user's, and never a guess."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from monai_ext.errors import UserError
from monai_ext.findings import Finding
from monai_ext.given_spacing import FIELD, OVERRIDE, GivenSpacing, parse_spacing
from monai_ext.io.bad_files import BadFile
from monai_ext.io.formats.image import Zooms
from monai_ext.volume import Spacing

# For (lateral, axial, B-scan), in mm: the smallest step, the largest step and the largest extent.
_LIMITS = ((0.0005, 0.2, 40.0), (0.0003, 0.05, 15.0), (0.0005, 3.0, 30.0))
_AGREEMENT = 0.01
# A given spacing that is further than this from a file's own is that of other scans, and fills in nothing.
_SAME_PROTOCOL = 0.15
# Only a raster of this few lines can really have them 1 mm apart.
_SPARSE_RASTER = 9

# A network sees B-scans at a fixed resolution, so their area and not their pixels decides the memory that they need.
MAX_BSCAN_MM2 = 200
MAX_SCAN_MM2 = 160_000

# OCT-Converter fills in constants for what it cannot read, and other converters copy them from its files.
_PLACEHOLDER_SQUARES = (0.002, 0.02)
_PLACEHOLDER_LATERAL = 0.01
_SPECTRALIS_AXIAL = 0.003872

IN_A_LIST = " In a data list, both go under spacing, the field as 6,2,6,field."
# No typical pixel sizes: they are wrong for a picture that its export has rescaled.
_ASK = (
    "Give in mm the size of this very file's voxels, as --spacing LATERAL,AXIAL,BSCAN, or that of the scanned field, "
    f"as --field_mm WIDTH,DEPTH,LENGTH (6, 2 and 6 for a Cirrus macular cube).{IN_A_LIST}"
)


@dataclass(frozen=True)
class Settled:
    """A scan's spacing, and what the user should know about where it comes from.

    Attributes:
        from_field: whether the lateral and the axial step are a given field, divided by the pixels of the file.
        warning: says that the given spacing is not the one in use.
    """

    spacing: Spacing
    from_field: tuple[bool, bool] = (False, False)
    notes: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()
    warning: str | None = None


def settle_spacing(header: Zooms, given: GivenSpacing | None, shape: Sequence[int], *, raster: bool) -> Settled:
    """The spacing of a scan of (A-scan, depth, B-scan) `shape`.

    One given spacing serves a whole batch, so it only fills in what a header lacks, unless it says `OVERRIDE`.
    """
    header = header[: 3 if raster else 2]
    settled = _from_header(header, shape) if given is None else _with_given(header, given, shape)
    width, depth = settled.spacing.lateral * shape[0], settled.spacing.axial * shape[1]
    if width * depth > MAX_BSCAN_MM2 or width * depth * shape[2] > MAX_SCAN_MM2:
        raise BadFile(
            f"is too large: {shape[2]} B-scans of {width:.3g} x {depth:.3g} mm, where the limit is {MAX_BSCAN_MM2} mm2 "
            f"for one and {MAX_SCAN_MM2:,} mm2 for all. If its spacing is wrong, give the right one with "
            f"--override_header; if not, crop it."
        )
    return settled


def _from_header(header: Zooms, shape: Sequence[int]) -> Settled:
    known = _trusted(header, shape)
    if None not in known:
        return Settled(_as_spacing(known))
    if None not in known[:2]:
        if not header[2]:
            text = f"The file states no distance between its B-scans, so there is no volume. {_ASK}"
            return Settled(_as_spacing(known), findings=(Finding("no B-scan spacing", text),))
        if shape[2] <= _SPARSE_RASTER and _equals(header[2], 1):
            note = "The file puts its B-scans exactly 1 mm apart. If that is a placeholder, give --spacing."
            return Settled(_as_spacing(header), notes=(note,))
    raise BadFile(f"{_complaint(header, shape)}. {_ASK}")


def _with_given(header: Zooms, given: GivenSpacing, shape: Sequence[int]) -> Settled:
    try:
        given = parse_spacing(given)
    except UserError as error:
        raise BadFile(f"the given spacing {error}") from None
    lengths = [item for item in given if isinstance(item, float)]
    steps = (*(_steps_of_field(lengths, shape) if FIELD in given else lengths), None)[: len(header)]
    stated = _trusted(header, shape)
    if OVERRIDE not in given and None in stated and not _agree(stated, steps, _SAME_PROTOCOL):
        return _without_given(stated, steps)
    known = (None,) * len(header) if OVERRIDE in given else stated
    values = tuple(own or other for own, other in zip(known, steps, strict=True))
    if not all(value is None or _plausible(value, axis, shape) for axis, value in enumerate(values)):
        raise BadFile(f"the given spacing {_extent(values, shape)}, which no retinal scan has. {_ASK}")

    spacing = _as_spacing(values)
    from_field = (FIELD in given and not known[0], FIELD in given and not known[1])
    if _agree(stated, steps, _AGREEMENT):
        return Settled(spacing, from_field)
    if OVERRIDE in given:
        note = f"The given spacing ({_text(values)} mm) replaces the file's own, {_text(stated)} mm."
        return Settled(spacing, from_field, (note,))
    note = (
        f"The file's own spacing ({_text(values)} mm) is used, not the given {_text(steps)} mm. "
        f"If the file is wrong, add --override_header."
    )
    return Settled(spacing, from_field, (note,), warning=note)


def _without_given(stated: Zooms, steps: Zooms) -> Settled:
    text = (
        f"states only a part of its spacing ({_text(stated)} mm), and the given {_text(steps)} mm does not fit that, "
        "so it cannot supply the rest. Give this scan's own, with --override_header if the file is wrong."
    )
    if None in stated[:2]:
        raise BadFile(text)
    return Settled(_as_spacing(stated), findings=(Finding("no B-scan spacing", f"The file {text}"),))


def _agree(first: Zooms, second: Zooms, tolerance: float) -> bool:
    return all(math.isclose(a, b, rel_tol=tolerance) for a, b in zip(first, second, strict=True) if a and b)


def _steps_of_field(lengths: Sequence[float], shape: Sequence[int]) -> list[float]:
    """The length of a field runs from its first B-scan to its last."""
    width, depth, *length = lengths
    if length and math.isclose(width, depth, rel_tol=0.2) and length[0] < depth and depth > 2.5:
        raise BadFile(
            f"the given field is {depth:g} mm deep. Its order is width, depth, length: did you mean "
            f"{width:g},{length[0]:g},{depth:g}?"
        )
    return [width / shape[0], depth / shape[1], *(side / max(shape[2] - 1, 1) for side in length)]


def _as_spacing(values: Zooms) -> Spacing:
    """Only the B-scan distance can still be unknown."""
    lateral, axial, *bscan = (float(value) for value in values if value is not None)
    return Spacing(lateral, axial, bscan[0] if bscan else None)


def _plausible(step: float, axis: int, shape: Sequence[int]) -> bool:
    smallest, largest, extent = _LIMITS[axis]
    return smallest <= step <= largest and step * (shape[axis] - 1) <= extent


def _trusted(header: Zooms, shape: Sequence[int]) -> Zooms:
    """The header's values, with None for those that cannot be believed."""
    lateral, axial = header[:2]
    if any(_equals(lateral, side) and _equals(axial, side) for side in _PLACEHOLDER_SQUARES):
        return (None,) * len(header)
    if _equals(lateral, _PLACEHOLDER_LATERAL) and math.isclose(axial or 0, _SPECTRALIS_AXIAL, rel_tol=1e-3):
        return (None, axial, None)[: len(header)]
    known = [step if step and _plausible(step, axis, shape) else None for axis, step in enumerate(header)]
    if any(step and not kept for step, kept in zip(header[:2], known[:2], strict=True)):
        return (None,) * len(header)
    # Writers put 1 where they were told nothing.
    return tuple(None if _equals(step, 1) else step for step in known)


def _equals(step: float | None, constant: float) -> bool:
    return step is not None and math.isclose(step, constant, rel_tol=1e-6)


def _complaint(header: Zooms, shape: Sequence[int]) -> str:
    if not all(header[:2]):
        missing = [name for name, step in zip(("lateral", "axial", "B-scan"), header, strict=False) if not step]
        return f"states no {' or '.join(missing)} spacing" if any(header) else "states no usable spacing"
    complaint = f"its spacing is a placeholder or implausible for a retina. {_extent(header, shape)}"
    in_microns = tuple(step and step / 1000 for step in header)
    if max(filter(None, header)) > 1.5 and None not in _trusted(in_microns, shape):
        return f"{complaint} (if it means microns, that is {_text(in_microns)})"
    return complaint


def _text(values: Zooms) -> str:
    return ",".join(f"{value:.4g}" for value in values if value is not None)


def _extent(values: Zooms, shape: Sequence[int]) -> str:
    sides = " x ".join(f"{step * size:.4g}" for step, size in zip(values, shape, strict=False) if step)
    return f"{_text(values)} mm makes a field of {sides} mm"
