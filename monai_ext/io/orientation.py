"""Which axis of a file is which, for formats that leave it open."""

import numpy as np
from PIL import Image

from monai_ext.io.formats.image import FileImage
from monai_ext.volume import FileGrid

_SAMPLED_BSCANS = 5
_CLEARLY_TURNED, _CLEARLY_LEVEL = 0.25, 2.0
"""See `layering`. White margins or a fundus panel take a level B-scan down to 0.3."""


def to_volume_order(array: np.ndarray, grid: FileGrid) -> np.ndarray:
    """Turn an array in the file's order into (A-scan, depth, B-scan); a view, unless B-scans must be sorted."""
    array = np.flip(array.transpose(grid.axes), tuple(np.flatnonzero(grid.flipped)))
    return array if grid.order is None else array.T[grid.order].T


def to_file_order(array: np.ndarray, grid: FileGrid) -> np.ndarray:
    """The inverse of `to_volume_order`."""
    array = array if grid.order is None else array.T[np.argsort(grid.order)].T
    return np.flip(array, tuple(np.flatnonzero(grid.flipped))).transpose(np.argsort(grid.axes))


def find_axes(stored: FileImage) -> tuple[int, int, int]:
    """The file's axes that hold (A-scan, depth, B-scan)."""
    if stored.axes_known:
        return (0, 1, 2)
    bscan = 2 if stored.bscans_last else _bscan_axis(stored)
    # Depth is the middle axis of most files, whichever end the B-scans are at.
    lateral, depth = {0: (2, 1), 1: (0, 2), 2: (0, 1)}[bscan]
    ratio = layering(stored.array.transpose(lateral, depth, bscan))
    if not _CLEARLY_TURNED < ratio < _CLEARLY_LEVEL:
        swap = ratio < 1
    else:
        # Axial steps are nearly always the finer ones, but a dense scan can come close.
        swap = (stored.zooms[depth] or 0) > 1.5 * (stored.zooms[lateral] or np.inf)
    return (depth, lateral, bscan) if swap else (lateral, depth, bscan)


def layering(voxels: np.ndarray) -> float:
    """How much more the coarse picture varies along axis 1 than along axis 0.

    About 10 for B-scans of (A-scan, depth, B-scan), and about 1 or less for a fundus photograph.
    """
    if min(voxels.shape[:2]) < 32:
        return 1.0
    pictures = _thumbnails(voxels, (32, 32))
    down, across = (float(np.median(pictures.std(axis=axis))) for axis in (2, 1))
    floor = 1e-3 * float(np.ptp(pictures)) or 1.0
    return (down + floor) / (across + floor)


def _bscan_axis(stored: FileImage) -> int:
    """The last axis, unless one with fewer steps is coarser, or as coarse and at most half as long."""
    shape = stored.array.shape
    if 1 in shape:
        return 2 - shape[::-1].index(1)
    zooms = [step or 0 for step in stored.zooms]
    coarse = [axis for axis in range(3) if zooms[axis] >= 0.9 * max(zooms)]
    fewest = min(coarse, key=lambda axis: shape[axis])
    axis = fewest if 2 * shape[fewest] <= shape[coarse[-1]] else coarse[-1]
    return axis if shape[axis] < shape[2] else 2


def _thumbnails(voxels: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """A few B-scans averaged down to `size`, which removes their speckle, as (B-scan, A-scan, depth)."""
    chosen = np.unique(np.linspace(0, voxels.shape[2] - 1, _SAMPLED_BSCANS).astype(int))
    pictures = (Image.fromarray(voxels[:, :, index].T.astype(np.float32, order="C")) for index in chosen)
    return np.stack([np.asarray(picture.resize(size, Image.Resampling.BOX)).T for picture in pictures])
