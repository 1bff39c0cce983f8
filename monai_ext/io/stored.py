"""What a format's reader hands over, and the checks that all of them make before they allocate memory."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from monai_ext.volume import FileGrid, Laterality, Pattern

MAX_VOXELS = 2**32
"""The size limit of one scan: over five times 1536 x 1024 x 512."""

# Deflate cannot shrink data by more than this.
MAX_DEFLATE_RATIO = 1032

Zooms = tuple[float | None, ...]


class BadFile(Exception):
    """The cause and the fix, without the file's name, which `formats.load` adds."""


@dataclass(frozen=True)
class Stored:
    """An image as its file stores it.

    Attributes:
        array: three axes, the one that runs fastest in the file first.
        zooms: voxel size in mm along each axis, None where the file does not state it.
        grid: the file's place in space, if it has one. Its `axes` and `flipped` are not settled yet.
        bscan_axis: the axis that counts B-scans, if the format fixes it.
        flipped: if the format fixes the axes as (A-scan, depth, B-scan), which of them run backwards.
        positions: see `Volume`.
    """

    array: np.ndarray
    zooms: Zooms = (None, None, None)
    grid: FileGrid | None = None
    bscan_axis: int | None = None
    flipped: tuple[bool, bool, bool] | None = None
    pattern: Pattern = "raster"
    positions: np.ndarray | None = None
    laterality: Laterality | None = None
    notes: tuple[str, ...] = ()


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


def check_length(found: int, expected: int) -> None:
    """Compare the bytes of voxel data in a file with the bytes that its header asks for."""
    if found < expected:
        raise BadFile(f"is truncated: the header asks for {expected:,} bytes of voxels. Copy or export it again.")
    if found > expected:
        raise BadFile(
            f"holds more than the {expected:,} bytes of voxels that its header describes. "
            "Correct the header's size or type, or export it again."
        )
