"""The ETDRS grid: circles of 1, 3 and 6 mm diameter, whose two rings are cut along the diagonals.

Places are en face, in mm from the grid's centre. x grows with the A-scan and is drawn to the right; y grows with the
B-scan and is drawn downwards.
"""

from functools import cache

import numpy as np

from monai_ext.volume import Laterality, Side

DISCS = {1: slice(0, 1), 3: slice(0, 5), 6: slice(0, 9)}
"""The fields inside the circle of each diameter in mm. Field 0 is the centre; 1 to 4 are the inner ring and 5 to 8
the outer one, each in the order right, bottom, left, top."""

SECTORS = (
    "central",
    *(f"{ring}_{side}" for ring in ("inner", "outer") for side in ("superior", "nasal", "inferior", "temporal")),
)

_STEP = 0.01
_EDGES = np.linspace(-3, 3, round(6 / _STEP) + 1)


def sector_names(laterality: Laterality, first_bscan: Side) -> list[str]:
    """The sector that each field is.

    A-scans are taken to run from left to right on a fundus photograph. There the optic disc, which is nasal, lies
    to the right of the fovea in a right eye.
    """
    right, left = ("nasal", "temporal") if laterality == "OD" else ("temporal", "nasal")
    top, bottom = ("superior", "inferior") if first_bscan == "superior" else ("inferior", "superior")
    return ["central", *(f"{ring}_{side}" for ring in ("inner", "outer") for side in (right, bottom, left, top))]


def integrate(values: np.ndarray, x_edges: np.ndarray, y_edges: np.ndarray) -> np.ndarray:
    """The integral over each of the nine fields of a map that is constant within each of its cells.

    A cell that a boundary crosses is shared by area, to 10 um. That matters, since a B-scan can stand for a slab a
    quarter as wide as the central circle.

    Args:
        values: (B-scan, A-scan).
        x_edges: of the A-scans' cells, one more than there are A-scans.
        y_edges: the same for the B-scans.
    """
    if not values.any():
        return np.zeros(9)
    fine = _overlaps(y_edges) @ (values @ _overlaps(x_edges).T)
    return np.bincount(_fields().ravel(), weights=fine.ravel())[:9]


@cache
def field_areas() -> np.ndarray:
    """In mm2."""
    return np.bincount(_fields().ravel())[:9] * _STEP**2


def _overlaps(edges: np.ndarray) -> np.ndarray:
    """(fine cell, given cell): the length in mm that they share."""
    return np.diff(np.clip(_EDGES[:, None], edges[:-1], edges[1:]), axis=0)


@cache
def _fields() -> np.ndarray:
    """(y, x): the field of each fine cell, or 9 outside the grid."""
    centres = _EDGES[:-1] + _STEP / 2
    y, x = centres[:, None], centres[None, :]
    # The nudge hands every sector one of the four diagonals, so that all have the same area.
    side = np.floor(np.arctan2(y, x) / (np.pi / 2) + 0.5 + 1e-9).astype(int) % 4
    radius = np.hypot(y, x)
    return np.select([radius <= 0.5, radius <= 1.5, radius <= 3], [0, 1 + side, 5 + side], 9)
