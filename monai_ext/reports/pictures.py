"""Class colours and pictures of B-scans."""

import base64
import colorsys
import io
from collections.abc import Sequence

import numpy as np
from PIL import Image

from monai_ext.classes import IGNORE

# Okabe and Ito's palette, with violet for its dark blue, which over bright tissue looks like its light blue over dark
# fluid. Green and pink come last, since colour-blind readers see them as nearly grey.
_PALETTE = (
    (86, 180, 233),
    (213, 94, 0),
    (240, 228, 66),
    (125, 50, 220),
    (230, 159, 0),
    (0, 158, 115),
    (204, 121, 167),
)
_GOLDEN_RATIO = 0.618034
_FILL_ALPHA = 115
_SAMPLE_SIZE = 100_000
_TALLEST = 4
"""A picture is at most this many times as high as the width asked for; a narrower scan is drawn smaller."""


def class_colour(index: int) -> tuple[int, int, int]:
    """The colour of a class index; the background is black.

    The first seven are chosen for colour-blind readers. Further classes step through lightness as well as hue.
    """
    if index == 0:
        return (0, 0, 0)
    if index <= len(_PALETTE):
        return _PALETTE[index - 1]
    red, green, blue = colorsys.hls_to_rgb(index * _GOLDEN_RATIO % 1, (0.35, 0.8, 0.58)[index % 3], 0.8)
    return (round(255 * red), round(255 * green), round(255 * blue))


def true_size(shape: Sequence[int], spacing: Sequence[float | None], width: int) -> tuple[int, int]:
    """The (width, height) in pixels at which an (A-scan, depth) image has square pixels."""
    lateral, axial = np.multiply(shape[:2], np.array(spacing[:2], dtype=float))
    scale = min(width / lateral, _TALLEST * width / axial)
    return max(1, round(lateral * scale)), max(1, round(axial * scale))


def grey_levels(voxels: np.ndarray) -> tuple[float, float]:
    """The values to draw as black and as white: the 1st and the 99.9th percentile of an even sample."""
    step = max(1, round((voxels.size / _SAMPLE_SIZE) ** 0.5))
    low, high = np.percentile(_finite(voxels[::step, ::step]), (1, 99.9))
    return float(low), float(high)


def to_grey(bscan: np.ndarray, levels: tuple[float, float]) -> Image.Image:
    """An (A-scan, depth) B-scan of any real type with a pixel for each voxel, between its `grey_levels`."""
    low, high = levels

    def scaled(values: np.ndarray) -> np.ndarray:
        return ((_finite(values) - low) * (255 / (high - low or 1))).clip(0, 255).astype(np.uint8)

    if bscan.dtype == np.uint8:  # A table of 256 values is several times quicker.
        return Image.fromarray(bscan.T).point(scaled(np.arange(256)).tolist())
    return Image.fromarray(scaled(bscan.T))


def grey_picture(bscan: np.ndarray, size: tuple[int, int]) -> Image.Image:
    """An (A-scan, depth) B-scan of any real type at `size`, on a grey scale of its own."""
    return to_grey(bscan, grey_levels(bscan)).resize(size, Image.Resampling.BILINEAR, reducing_gap=1)


def _finite(values: np.ndarray) -> np.ndarray:
    floats = values.astype(np.float32)
    floats[~np.isfinite(floats)] = 0
    return floats


def overlay(
    bscan: np.ndarray, mask: np.ndarray | None, spacing: Sequence[float | None], *, width: int = 480
) -> Image.Image:
    """An RGB picture of a B-scan at true aspect. Classes are tinted and outlined; what nobody graded is hatched.

    Args:
        bscan: (A-scan, depth), of any real type.
        mask: class indices on the same grid, which may hold `IGNORE`.
        spacing: lateral and axial, in mm; anything after these is unused.
        width: in pixels.
    """
    size = true_size(bscan.shape, spacing, width)
    picture = grey_picture(bscan, size).convert("RGB")
    if mask is None:
        return picture
    labels = np.asarray(Image.fromarray(mask.T.astype(np.uint8)).resize(size, Image.Resampling.NEAREST))
    padded = np.pad(labels, 1, mode="edge")
    neighbours = (padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:])
    outline = np.any([labels != neighbour for neighbour in neighbours], axis=0)
    hatching = np.indices(labels.shape).sum(axis=0) % 10 == 0
    alpha = np.select([labels == 0, labels == IGNORE, outline], [0, _FILL_ALPHA * hatching, 255], _FILL_ALPHA)
    colours = np.array([*map(class_colour, range(IGNORE)), (255, 255, 255)], dtype=np.uint8)
    picture.paste(Image.fromarray(colours[labels]), mask=Image.fromarray(alpha.astype(np.uint8)))
    return picture


def data_uri(image: Image.Image, *, quality: int = 85) -> str:
    """`image` as the `src` of a page: JPEG of that `quality` if it is grey or RGB, otherwise lossless PNG."""
    kind = "jpeg" if image.mode in ("L", "RGB") else "png"
    encoded = io.BytesIO()
    image.save(encoded, kind, **({"quality": quality, "subsampling": 0} if kind == "jpeg" else {}))
    return f"data:image/{kind};base64,{base64.b64encode(encoded.getvalue()).decode('ascii')}"
