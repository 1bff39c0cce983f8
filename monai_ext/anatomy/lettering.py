"""Painting over text and scale bars, which would otherwise pass for the retina's brightest layer."""

import numpy as np
from scipy import ndimage

from monai_ext.anatomy.scout import Look
from monai_ext.networks.scouted import Sight

SUSPECT = 0.3
"""The probability from which the scout's hint counts. It sees thin strokes only faintly, or not at all."""
INK, WHITE = 1.1, 0.95
"""Ink has this many times the retina's contrast, or is white. Without a hint, only this share of the range counts."""
SMALLEST_MARK = 10
"""Pixels. Speckle gets as bright, but in smaller grains."""
NEAR_CELLS, CHOROID_ROWS, RIM_PIXELS = (5, 3), 10, 5
"""What counts as part of a thing in a thumbnail, how far below the retina tissue can be white, and a mark's blur."""

Pixels = tuple[np.ndarray, ...]


def find_lettering(bscans: np.ndarray, look: Look) -> dict[int, Pixels]:
    """The (rows, columns) of the burned-in pixels, for each of the (B-scan, depth, A-scan) pictures that has any.

    An export writes on every B-scan, so the rest are searched only if one of three has lettering. The retina is never
    touched. Nor is what reaches the edge: that is a border of registration, which the view knows.
    """
    found: dict[int, Pixels] = {}
    first = {0, len(bscans) // 2, len(bscans) - 1}
    for indices in (first, set(range(len(bscans))) - first):
        found |= {index: pixels for index in indices if (pixels := _marks(bscans[index], look, index))}
        if not found:
            break
    return found


def _marks(bscan: np.ndarray, look: Look, index: int) -> Pixels:
    """The ink in one B-scan, with its blurred rim; nothing if there is none."""
    retina, floor = look.retina[index] > 0.5, look.floors[index]
    if not retina.any():
        return ()
    clear = ~ndimage.maximum_filter(retina, NEAR_CELLS)
    hinted = clear & ndimage.maximum_filter(look.sights[Sight.FOREIGN, index] > SUSPECT, NEAR_CELLS)
    remote = clear.copy()
    remote[CHOROID_ROWS // 2 :] &= ~ndimage.maximum_filter1d(retina, CHOROID_ROWS + 1, axis=0)[: -CHOROID_ROWS // 2]

    white = bscan > floor + WHITE * (float(bscan.max()) - floor)
    ink = white | (bscan > floor + INK * (np.quantile(look.thumbnails[index][retina], 0.97) - floor))
    grains, count = ndimage.label(ink, np.ones((3, 3)))
    evidence = _in_pixels(hinted, bscan) | (_in_pixels(remote, bscan) & white)
    is_mark = np.bincount(grains[evidence], minlength=count + 1) >= SMALLEST_MARK
    is_mark[0] = is_mark[grains[[0, -1]]] = is_mark[grains[:, [0, -1]]] = False
    if not is_mark.any():
        return ()
    return np.nonzero(ndimage.maximum_filter(is_mark[grains], RIM_PIXELS) & _in_pixels(clear, bscan))


def _in_pixels(cells: np.ndarray, bscan: np.ndarray) -> np.ndarray:
    rows, columns = (np.arange(new) * old // new for old, new in zip(cells.shape, bscan.shape, strict=True))
    return cells[:, columns][rows]
