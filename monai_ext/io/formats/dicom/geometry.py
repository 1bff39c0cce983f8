"""Where the frames of a DICOM scan lie: their spacing, their pattern and their directions in the eye."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from monai_ext.io.bad_files import BadFile
from monai_ext.io.formats.dicom.header import Frame, items, text, value
from monai_ext.io.formats.image import Zooms
from monai_ext.io.formats.layout import ALONG_AXIS, PARALLEL, Layout, layout_from_lines

_MEASURES, _LOCATION = "PixelMeasuresSequence", "OphthalmicFrameLocationSequence"
# Up to this spread between frames, the mean pixel size serves for all.
_SAME_PIXELS = 0.05
# Patient coordinates run to the left, to the back and to the head.
_DIRECTIONS = {"L": (1, 0, 0), "R": (-1, 0, 0), "P": (0, 1, 0), "A": (0, -1, 0), "H": (0, 0, 1), "F": (0, 0, -1)}
# The thicknesses that OCT-Converter makes up for Optovue and Heidelberg files, and from which it computes positions.
_MADE_UP_OPTOVUE, _MADE_UP_E2E = 0.02, (0.01, 0.05)


@dataclass(frozen=True)
class Geometry:
    """The fields of `FileImage` that have these names."""

    zooms: Zooms
    layout: Layout
    flipped: tuple[bool, bool, bool]
    notes: tuple[str, ...] = ()


def find_geometry(frames: Sequence[Frame], columns: int) -> Geometry:
    lateral, axial = _pixel_size(frames)
    planes = _planes(frames)
    lines = _stacked([_line(frame) for frame in frames], 4)
    if lines is not None:
        lines = lines.reshape(-1, 2, 2)
    layout, notes = _pattern(frames, planes, lines)
    across, down = np.zeros((2, 3)) if planes is None else planes[0]
    # The lines on the localizer, where there are any, already say which way the A-scans run.
    flipped = (bool(lines is None and across[0] < -ALONG_AXIS), bool(down[1] < -ALONG_AXIS), False)
    if layout.pattern != "raster" or len(frames) == 1:
        return Geometry((lateral, axial, None), layout, flipped, notes)

    if lines is None and planes is not None and abs(across[0]) < ALONG_AXIS:
        layout = replace(layout, turned=True)
    gap = _first(frames[0].numbers(_MEASURES, "SpacingBetweenSlices"))
    if (places := positions(frames)) is not None:
        layout = _along_positions(layout, places, planes, sided=lines is None and not _is_converted(frames[0]))
        gap = layout.gap
    elif not gap and lines is not None and layout.gap and lateral:
        gap = layout.gap * lateral * columns / float(np.linalg.norm(lines[0, 1] - lines[0, 0]))

    thickness = _first(frames[0].numbers(_MEASURES, "SliceThickness"))
    if (lateral, thickness) == _MADE_UP_E2E:
        lateral = gap = None
    elif thickness == _MADE_UP_OPTOVUE and _is_converted(frames[0]):
        gap = None
    return Geometry((lateral, axial, gap), layout, flipped)


def positions(frames: Sequence[Frame]) -> np.ndarray | None:
    """(frame, 3) in mm, if each frame has a position and they are not all the same."""
    places = _stacked([frame.numbers("PlanePositionSequence", "ImagePositionPatient") for frame in frames], 3)
    return places if places is not None and np.ptp(places, axis=0).any() else None


def _pixel_size(frames: Sequence[Frame]) -> tuple[float | None, float | None]:
    sizes = np.array([size for frame in frames if len(size := frame.numbers(_MEASURES, "PixelSpacing")) == 2])
    if not sizes.size or sizes.min() <= 0:
        return None, None
    if (np.ptp(sizes, axis=0) > _SAME_PIXELS * sizes.min(axis=0)).any():
        raise BadFile("its frames differ in their pixel spacing, so they are not one scan. Export each by itself.")
    axial, lateral = (sizes[0] + (sizes - sizes[0]).mean(axis=0)).tolist()
    return lateral, axial


def _planes(frames: Sequence[Frame]) -> np.ndarray | None:
    """(frame, along a row or down a column, 3): unit vectors in patient coordinates."""
    planes = _stacked([frame.numbers("PlaneOrientationSequence", "ImageOrientationPatient") for frame in frames], 6)
    if planes is not None and np.cross(planes[0, :3], planes[0, 3:]).any():
        return planes.reshape(-1, 2, 3)
    letters = [str(word)[:1] for word in value(frames[0].header, "PatientOrientation") or []]
    if len(letters) == 2 and set(letters) <= _DIRECTIONS.keys():
        return np.array([[_DIRECTIONS[letter] for letter in letters]], dtype=float)
    return None


def _line(frame: Frame) -> np.ndarray:
    """Start and end as (x, y, x, y). The file gives (row, column) in pixels of the localizer."""
    points = frame.numbers(_LOCATION, "ReferenceCoordinates")
    return points[[1, 0, -1, -2]] if len(points) >= 4 else points


def _pattern(
    frames: Sequence[Frame], planes: np.ndarray | None, lines: np.ndarray | None
) -> tuple[Layout, tuple[str, ...]]:
    header = frames[0].header
    coded = " ".join(text(code, "CodeMeaning") for code in items(header, "ScanPatternTypeCodeSequence")).lower()
    described = f"{coded} {text(header, 'SeriesDescription')} {text(header, 'ProtocolName')}".lower()
    if "circle" in coded or any(frame.text(_LOCATION, "OphthalmicImageOrientation") == "NONLINEAR" for frame in frames):
        return Layout("circle"), ()
    if re.search(r"radial|(?<![a-z])star(?![a-z])", described):
        return Layout("radial"), ()
    if planes is not None and (np.abs(planes[:, 0] @ planes[0, 0]) < PARALLEL).any():
        return Layout("radial"), ()
    layout = Layout() if lines is None else layout_from_lines(lines)
    not_volumetric = text(header, "OphthalmicVolumetricPropertiesFlag") == "NO" or re.search("grid|cross", coded)
    if not_volumetric and layout.pattern == "raster" and len(frames) > 1:
        return Layout("line"), ("The file says that its B-scans do not form a volume.",)
    return layout, ()


def _along_positions(layout: Layout, places: np.ndarray, planes: np.ndarray | None, *, sided: bool) -> Layout:
    """The layout with the frames' true offsets and, if `sided`, the side of the fundus on which they start."""
    normal = np.zeros(3) if planes is None else np.cross(*planes[0])
    if not np.ptp(places @ normal):
        # Without a usable normal, the slow axis is the direction in which the frames spread most.
        normal, sided = np.linalg.svd(places - places.mean(axis=0), full_matrices=False)[2][0], False
    if places[-1] @ normal < places[0] @ normal:
        normal = -normal
    layout = replace(layout, offsets=places @ normal)
    if sided and not layout.turned and abs(normal[2]) > ALONG_AXIS:
        return replace(layout, first_bscan="inferior" if normal[2] > 0 else "superior")
    return layout


def _is_converted(frame: Frame) -> bool:
    """Whether the first frame lies at the very origin of a secondary image, as where a converter made up the places."""
    at_origin = not frame.numbers("PlanePositionSequence", "ImagePositionPatient").any()
    return at_origin and "SECONDARY" in text(frame.header, "ImageType")


def _stacked(rows: Sequence[np.ndarray], length: int) -> np.ndarray | None:
    return np.array(rows) if all(len(row) == length for row in rows) else None


def _first(found: np.ndarray) -> float | None:
    return abs(float(found[0])) if len(found) else None
