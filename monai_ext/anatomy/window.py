"""Where the B-scan lies in an exported picture. The scout says roughly where, and the pixels say exactly."""

import numpy as np

from monai_ext.anatomy.scout import Look
from monai_ext.networks.scouted import Sight
from monai_ext.transforms.thumbnail import resize

Window = tuple[slice, slice]
"""(A-scans, depth), as in `Volume.window`."""

WHOLE: Window = (slice(None), slice(None))
FLAT = 0.03
"""A line is flat if it varies by less than this share of the picture's range, which leaves room for JPEG."""
SMALLEST = 16
"""Pixels. Nothing is cropped to less."""
EDGE_REACH = 0.06
"""How far the scout may misplace an edge, as a share of the picture."""
EDGE_STEPS = 3.0
"""An edge between two pictures is a step at least this many times as large as is usual within the B-scan."""
PASSES = 2
"""A B-scan that is small in a screenshot is seen better once most of the rest is gone."""


def find_window(bscans: np.ndarray) -> Window:
    """The part of some (B-scan, depth, A-scan) pictures that is left without margins, frames and panels."""
    depth, ascans = bscans.shape[1:]
    columns, rows = window = plain = without_flat_margins(bscans)
    for _ in range(PASSES):
        columns, rows = without_flat_margins(bscans, _without_foreign(bscans, window))
        if (columns, rows) == window:
            break
        window = (columns, rows)
    # Flat rows alone are the borders of registration, which the view knows; only very many hide the retina.
    if window == plain and columns == slice(0, ascans) and rows.stop - rows.start > depth / 2:
        return WHOLE
    return window


def crop(bscans: np.ndarray, window: Window) -> np.ndarray:
    """The window of (B-scan, depth, A-scan) pictures."""
    return bscans[:, window[1], window[0]]


def without_flat_margins(bscans: np.ndarray, window: Window | None = None) -> Window:
    """What is left of the pictures, or of a window in them, without the lines of one colour along each side."""
    window = window or (slice(0, bscans.shape[2]), slice(0, bscans.shape[1]))
    while True:
        inside = crop(bscans, window)
        tolerance = FLAT * np.ptp(inside)
        columns = _within(window[0], np.ptp(inside, axis=1).max(0) > tolerance)
        rows = _within(window[1], np.ptp(inside, axis=2).max(0) > tolerance)
        if (columns, rows) == window:
            return window
        window = (columns, rows)


def _within(outer: slice, kept: np.ndarray) -> slice:
    """The part of `outer` from the first to the last of its `kept` lines."""
    lines = np.flatnonzero(kept).tolist()
    if len(lines) < SMALLEST:
        return outer
    return slice(outer.start + lines[0], outer.start + lines[-1] + 1)


def _without_foreign(bscans: np.ndarray, window: Window) -> Window:
    inside = crop(bscans, window)
    look = Look.at(inside)
    own = 0.5 - look.sights[Sight.FOREIGN].mean(0)
    # A panel is told by what lies beside the retina, whatever is above and below.
    cells = _best_run(look.retina.mean((0, 2)) @ own)
    columns = _between_edges(inside, cells, own.shape[1])
    rows = _between_edges(inside[:, :, columns].transpose(0, 2, 1), _best_run(own[:, cells].mean(1)), own.shape[0])
    return _within(window[0], columns), _within(window[1], rows)


def _best_run(scores: np.ndarray) -> slice:
    """The stretch with the largest sum."""
    totals = np.concatenate([[0], scores.cumsum()])
    stop = max(1, int(np.argmax(totals - np.minimum.accumulate(totals))))
    return slice(int(np.argmin(totals[:stop])), stop)


def _between_edges(pictures: np.ndarray, cells: slice, cell_count: int) -> np.ndarray:
    """Which columns of (picture, row, column) lie in the scout's `cells`, with each end moved to a straight edge.

    An end without one is no end of the B-scan, but a shadow for instance, and so nothing is cut off there.
    """
    count = pictures.shape[2]
    kept = np.ones(count, bool)
    if cells == slice(0, cell_count) or count < 2 * SMALLEST:
        return kept
    smooth = np.concatenate([resize(picture, (SMALLEST, count)) for picture in pictures])
    steps = np.abs(np.diff(smooth)).mean(0)
    start, stop = (cell * count // cell_count for cell in (cells.start, cells.stop))
    least = EDGE_STEPS * np.median(steps[max(0, start - 1) : stop + 1])
    if cells.start > 0:
        kept[: _innermost_edge(steps, start, least)] = False
    if cells.stop < cell_count:
        kept[count - _innermost_edge(steps[::-1], count - stop, least) :] = False
    return kept


def _innermost_edge(steps: np.ndarray, near: int, least: float) -> int:
    """The column after the last large step around `near`, or 0 if there is none."""
    reach = int(EDGE_REACH * len(steps)) + 1
    first = max(0, near - reach)
    around = steps[first : near + reach]
    edges = np.flatnonzero(around > max(least, around.max() / 3))
    return first + int(edges[-1]) + 1 if edges.size else 0
