"""B-scans and their masks as the JSON that `scripts/viewer.js` shows."""

import base64
from collections.abc import Sequence
from typing import Any

import numpy as np

from monai_ext.classes import Classes
from monai_ext.reports.pictures import class_colour, data_uri, grey_levels, to_grey
from monai_ext.volume import Volume

Picture = dict[str, Any]

_JPEG_QUALITY = 70


class Painter:
    """Draws the B-scans of a volume with all their voxels and on one grey scale, so that a dark B-scan looks dark."""

    def __init__(self, volume: Volume) -> None:
        self._volume = volume
        self._levels = grey_levels(volume.voxels[volume.window])

    def picture(self, index: int) -> Picture:
        """B-scan `index` without a mask."""
        voxels = self._volume.voxels
        grey = data_uri(to_grey(voxels[:, :, index], self._levels), quality=_JPEG_QUALITY)
        return bare_picture(grey, voxels.shape, self._volume.spacing, self._volume.window)


def bare_picture(
    grey: str, shape: Sequence[int], spacing: Sequence[Any], window: tuple[slice, slice] = (slice(None), slice(None))
) -> Picture:
    """The picture whose data URI is `grey`. All pairs are (A-scan, depth); the viewer opens on `window`."""
    return {
        "grey": grey,
        "size": list(shape[:2]),
        "spacing": [float(step) for step in spacing[:2]],
        "window": [list(part.indices(size)[:2]) for part, size in zip(window, shape[:2], strict=True)],
    }


def runs(values: np.ndarray) -> dict[str, str]:
    """An (A-scan, depth) mask, or one row, as the `starts` and `values` of its runs, row after row."""
    flat = values.T.ravel()
    starts = np.concatenate([[0], np.flatnonzero(flat[1:] != flat[:-1]) + 1])
    return {"starts": packed(starts, "<u4"), "values": packed(flat[starts], "u1")}


def packed(values: np.ndarray, dtype: str) -> str:
    """Numbers as base64, from which a script makes a typed array."""
    return base64.b64encode(values.astype(dtype).tobytes()).decode("ascii")


def legend(classes: Classes) -> list[dict[str, Any]]:
    """The name and colour of each class but the background."""
    return [{"class": name, "colour": class_colour(index)} for index, name in classes.foreground.items()]
