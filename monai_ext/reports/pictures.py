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


def grey_picture(bscan: np.ndarray, size: tuple[int, int]) -> Image.Image:
    """An (A-scan, depth) B-scan of any real type at `size`, from black at its 1st percentile to white at its 99.9th."""
    rows = bscan.T
    if rows.dtype != np.uint8:
        rows = rows.astype(np.float32)
        rows[~np.isfinite(rows)] = 0
    picture = Image.fromarray(rows).resize(size, Image.Resampling.BILINEAR, reducing_gap=1)
    sample = np.sort(np.asarray(picture)[::3, ::3].astype(np.float32), axis=None)
    low, high = float(sample[len(sample) // 100]), float(sample[len(sample) * 999 // 1000])
    gain = 255 / (high - low or 1)
    return picture.convert("F").point(lambda level: (level - low) * gain).convert("L")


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
