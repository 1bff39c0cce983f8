"""The view that the scout gets, in training and in use: a whole B-scan at one small size, whatever its spacing."""

import numpy as np
from PIL import Image

THUMBNAIL = (128, 64)
"""(depth, A-scan)."""
SAMPLES_PER_CELL = 4
"""Along each axis. More would average little more speckle away, and a cube has many pixels."""


def resize(picture: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """A float32 picture of `size` (rows, columns), averaged where it shrinks and interpolated where it grows."""
    image = Image.fromarray(np.ascontiguousarray(picture, np.float32))
    grows = size[0] > picture.shape[0] or size[1] > picture.shape[1]
    return np.array(image.resize(size[::-1], Image.Resampling.BILINEAR if grows else Image.Resampling.BOX))


def thumbnail(bscan: np.ndarray) -> np.ndarray:
    """A (depth, A-scan) picture at the size `THUMBNAIL`, with its own grey values."""
    down, across = (max(1, n // (SAMPLES_PER_CELL * cells)) for n, cells in zip(bscan.shape, THUMBNAIL, strict=True))
    return resize(bscan[down // 2 :: down, across // 2 :: across], THUMBNAIL)


def stretch(thumbnails: np.ndarray) -> np.ndarray:
    """Spread the grey values of each (..., row, column) picture from 0 to 1. A flat one becomes 0."""
    darkest = thumbnails.min((-2, -1), keepdims=True)
    span = thumbnails.max((-2, -1), keepdims=True) - darkest
    return (thumbnails - darkest) / np.where(span > 0, span, 1)
