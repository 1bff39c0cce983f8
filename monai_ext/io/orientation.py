"""Which axis of a file is which, for formats that leave it open."""

import numpy as np

from monai_ext.io.stored import Stored
from monai_ext.volume import FileGrid


def to_volume_order(array: np.ndarray, grid: FileGrid) -> np.ndarray:
    """View an array in the file's axis order as (A-scan, depth, B-scan)."""
    return np.flip(array.transpose(grid.axes), tuple(np.flatnonzero(grid.flipped)))


def to_file_order(array: np.ndarray, grid: FileGrid) -> np.ndarray:
    """The inverse of `to_volume_order`."""
    return np.flip(array, tuple(np.flatnonzero(grid.flipped))).transpose(np.argsort(grid.axes))


def find_axes(stored: Stored) -> tuple[int, int, int]:
    return (0, 1, 2)
