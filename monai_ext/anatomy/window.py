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
OUTWARDS, INWARDS = 0.03, 0.08
"""How far from the scout's guess an edge is sought, as shares of the picture. It may take in part of a panel."""
SURELY_FOREIGN = -0.4
SLIVER = 0.01
"""A share of the width that is too narrow to matter."""
EDGE_STEPS = 3.0
"""An edge between two pictures is a step at least this many times as large as is usual within the B-scan."""
RETINA_IN_ROW = 0.1
"""A row that is retina for this share of its length is never cut off."""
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
    if window == plain and columns.stop - columns.start >= (1 - SLIVER) * ascans and rows.stop - rows.start > depth / 2:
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
    beside = np.average(own, axis=0, weights=look.retina.mean((0, 2)) + 1e-9)
    cells, columns = _best_run(beside), _between_edges(inside, beside)
    rows = _between_edges(inside[:, :, columns].transpose(0, 2, 1), own[:, cells].mean(1))
    # A level retina has straight edges too.
    has_retina = np.flatnonzero((look.retina[:, :, cells] > 0.5).mean((0, 2)) > RETINA_IN_ROW) * len(rows) / len(own)
    if has_retina.size and not rows[int(has_retina[0]) : int(has_retina[-1]) + 1].all():
        rows[:] = True
    return _within(window[0], columns), _within(window[1], rows)


def _best_run(scores: np.ndarray) -> slice:
    """The stretch with the largest sum."""
    totals = np.concatenate([[0], scores.cumsum()])
    stop = max(1, int(np.argmax(totals - np.minimum.accumulate(totals))))
    return slice(int(np.argmin(totals[:stop])), stop)


def _between_edges(pictures: np.ndarray, own: np.ndarray) -> np.ndarray:
    """Which columns of (picture, row, column) belong to the B-scan, given how far the scout's do, from -0.5 to 0.5.

    Each end moves to the nearest straight edge. Without one, it is cut only where the scout is sure.
    """
    count, cells = pictures.shape[2], _best_run(own)
    kept = np.ones(count, bool)
    if cells == slice(0, len(own)) or count < 2 * SMALLEST:
        return kept
    smooth = np.concatenate([resize(picture, (SMALLEST, count)) for picture in pictures])
    steps = np.median(np.abs(np.diff(smooth)), axis=0)
    start, stop = (cell * count // len(own) for cell in (cells.start, cells.stop))
    least = EDGE_STEPS * np.median(steps[max(0, start - 1) : stop + 1])
    ends = (kept, steps, start, own[: cells.start]), (kept[::-1], steps[::-1], count - stop, own[cells.stop :])
    for lines, inwards, guess, outside in ends:
        if len(outside):
            is_sure = len(outside) > INWARDS * len(own) and np.median(outside) < SURELY_FOREIGN
            lines[: _nearest_edge(inwards, guess, least) or (guess if is_sure else 0)] = False
    return kept


def _nearest_edge(steps: np.ndarray, guess: int, least: float) -> int | None:
    """The column after the large step that is nearest to `guess`, or after the last of a blurred run of them."""
    first = max(0, guess - int(OUTWARDS * len(steps)) - 1)
    around = steps[first : guess + int(INWARDS * len(steps)) + 1]
    edges = (first + 1 + np.flatnonzero(around > max(least, around.max() / 10))).tolist()
    ends = [edge for edge in edges if edge + 1 not in edges]
    return min(ends, key=lambda edge: abs(edge - guess), default=None)
