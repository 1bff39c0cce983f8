"""Painting over text and scale bars, which would otherwise pass for the retina's brightest layer."""

import numpy as np
from scipy import ndimage

from monai_ext.anatomy.scout import Look
from monai_ext.networks.scouted import Sight
from monai_ext.transforms.thumbnail import resize

SUSPECT = 0.3
"""The probability from which the scout makes us look at the pixels. It sees thin strokes only faintly."""
INK = 0.8
"""Ink is brighter than this share of the retina's contrast."""
SMALLEST_MARK = 10
"""Pixels. Speckle reaches the level of ink too, but in smaller grains."""
NEAR_CELLS, NEAR_PIXELS = (5, 3), (5, 5)
"""The neighbourhoods that count as part of a thing, in a thumbnail and in a B-scan."""

Pixels = tuple[np.ndarray, ...]


def find_lettering(bscans: np.ndarray, look: Look) -> dict[int, Pixels]:
    """The (rows, columns) of the burned-in pixels, for each of the (B-scan, depth, A-scan) pictures that has any.

    The retina is never touched. Nor is what reaches the edge: that is a border of registration, which the view knows.
    """
    retina = look.retina > 0.5
    suspect = look.sights[Sight.FOREIGN] > SUSPECT
    if not retina.any() or not suspect.any():
        return {}
    inks = look.floors + INK * (np.quantile(look.thumbnails[retina], 0.97) - look.floors)
    marks = {}
    for index in np.flatnonzero(suspect.any((1, 2))).tolist():
        cells = ndimage.maximum_filter(suspect[index], NEAR_CELLS) & ~ndimage.maximum_filter(retina[index], NEAR_CELLS)
        pixels = _marks(bscans[index], cells, inks[index]) if cells.any() else ()
        if pixels:
            marks[index] = pixels
    return marks


def _marks(bscan: np.ndarray, cells: np.ndarray, ink: float) -> Pixels:
    """The ink in the thumbnail's `cells`, with its blurred rim; nothing if there is none."""
    scale = len(bscan) / len(cells)
    rows = np.flatnonzero(cells.any(1))
    top, bottom = int(rows[0] * scale), int(np.ceil((rows[-1] + 1) * scale))
    strip = bscan[top:bottom]
    allowed = resize(cells[rows[0] : rows[-1] + 1], strip.shape) > 0.5
    grains, _ = ndimage.label(strip > ink, np.ones((3, 3)))
    is_mark = np.bincount(grains[allowed], minlength=grains.max() + 1) >= SMALLEST_MARK
    is_mark[0] = is_mark[grains[:, [0, -1]]] = False
    if top == 0:
        is_mark[grains[0]] = False
    if bottom >= len(bscan):
        is_mark[grains[-1]] = False
    if not is_mark.any():
        return ()
    down, across = np.nonzero(ndimage.maximum_filter(is_mark[grains], NEAR_PIXELS) & allowed)
    return top + down, across
