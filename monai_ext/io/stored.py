"""What a format's reader hands over, and the checks that all of them make before they allocate memory."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from monai_ext.io.layout import Layout
from monai_ext.volume import FileGrid, Laterality

MAX_VOXELS = 2**32
"""The size limit of one scan: over five times 1536 x 1024 x 512."""

MAX_DEFLATE_RATIO = 1032
"""Deflate cannot shrink data by more than this."""

EXPORT_AGAIN = "Copy or export it again."

Zooms = tuple[float | None, ...]


class BadFile(Exception):
    """The cause and the fix, without the file's name, which `formats.naming` adds."""


@dataclass(frozen=True)
class Stored:
    """An image as its file stores it.

    Attributes:
        array: three axes, the one that runs fastest in the file first.
        zooms: voxel size in mm along each axis, None where the file does not state it.
        grid: where viewers place the file, or None if they cannot open it.
        bscans_last: whether the format says that the last axis counts B-scans.
        upright: whether the format also says that the axes are (A-scan, depth, B-scan), vitreous first.
        half_turned: whether an upside-down retina means a half turn in this format, and not a mirror image.
        names: the file stem of each B-scan, where each has a file of its own.
    """

    array: np.ndarray
    zooms: Zooms = (None, None, None)
    grid: FileGrid | None = None
    bscans_last: bool = True
    upright: bool = False
    half_turned: bool = False
    layout: Layout = field(default_factory=Layout)
    laterality: Laterality | None = None
    names: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


def parse_laterality(text: str | None) -> Laterality | None:
    eyes: dict[str, Laterality] = {"R": "OD", "OD": "OD", "L": "OS", "OS": "OS"}
    return eyes.get((text or "").strip("\0 ").upper())


def format_shape(shape: Sequence[int]) -> str:
    return " x ".join(map(str, shape))


def check_shape(shape: Sequence[int]) -> tuple[int, ...]:
    """Return the three axes of the shape that a header claims, unless it is no scan or too large."""
    shape = tuple(int(size) for size in shape)
    if math.prod(shape) > MAX_VOXELS:
        raise BadFile(
            f"its header claims {format_shape(shape)} voxels, over the limit of {MAX_VOXELS:,}. "
            "Export it again if it is damaged, or split it."
        )
    if len(shape) < 2 or min(shape) < 1 or math.prod(shape[3:]) > 1:
        raise BadFile(f"its shape is {format_shape(shape)}, not that of one B-scan or volume. Save one scan per file.")
    return (*shape, 1)[:3]


def check_enough(found: int, expected: int) -> None:
    """Compare the bytes that a file can hold with the bytes that its header asks for."""
    if found < expected:
        raise BadFile(f"is truncated: its header asks for {expected:,} bytes. {EXPORT_AGAIN}")


def check_length(found: int, expected: int) -> None:
    """Like `check_enough`, for formats in which nothing follows the voxels."""
    check_enough(found, expected)
    if found > expected:
        raise BadFile(
            f"holds more than the {expected:,} bytes that its header describes. "
            "Correct the header's size or type, or export it again."
        )


def check_count(found: int, expected: int) -> None:
    if found != expected:
        raise BadFile(f"holds {found} B-scans, but its header counts {expected}. {EXPORT_AGAIN}")
