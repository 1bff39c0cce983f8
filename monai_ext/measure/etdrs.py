"""The ETDRS grid: circles of 1, 3 and 6 mm diameter, whose two rings are cut along the diagonals.

Places are en face, in mm from the grid's centre. x grows with the A-scan and is drawn to the right; y grows with the
B-scan and is drawn downwards.
"""

from functools import cache

import numpy as np

from monai_ext.measure.en_face import EnFace, overlaps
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


def sector_names(laterality: Laterality | None, first_bscan: Side | None) -> list[str | None]:
    """The sector that each field is, or None where its side is not known.

    A-scans run from left to right on a fundus photograph. There the optic disc, which is nasal, lies to the right of
    the fovea in a right eye.
    """
    right, left = {"OD": ("nasal", "temporal"), "OS": ("temporal", "nasal"), None: (None, None)}[laterality]
    bottom = {"superior": "inferior", "inferior": "superior", None: None}[first_bscan]
    sides = (right, bottom, left, first_bscan)
    return ["central", *(f"{ring}_{side}" if side else None for ring in ("inner", "outer") for side in sides)]


class Grid:
    """The grid, laid on the origin of a raster's `EnFace`."""

    def __init__(self, en_face: EnFace) -> None:
        self.en_face = en_face
        self._across = overlaps(_EDGES, en_face.x_edges).T.astype(np.float32)
        self._down = overlaps(_EDGES, en_face.y_edges).astype(np.float32)

    def integrate(self, values: np.ndarray) -> np.ndarray:
        """The integral over each of the nine fields of a (B-scan, A-scan) map that is constant within its cells.

        A cell that a boundary crosses is shared by area, to 10 um. That matters, since a B-scan can stand for a slab
        a quarter as wide as the central circle.
        """
        if not values.any():
            return np.zeros(9)
        fine = self._down @ (values.astype(np.float32) @ self._across)
        return np.bincount(_fields().ravel(), weights=fine.ravel())[:9]


@cache
def field_areas() -> np.ndarray:
    """In mm2."""
    return np.bincount(_fields().ravel())[:9] * _STEP**2


@cache
def _fields() -> np.ndarray:
    """(y, x): the field of each fine cell, or 9 outside the grid."""
    centres = _EDGES[:-1] + _STEP / 2
    y, x = centres[:, None], centres[None, :]
    # The nudge hands every sector one of the four diagonals, so that all have the same area.
    side = np.floor(np.arctan2(y, x) / (np.pi / 2) + 0.5 + 1e-9).astype(int) % 4
    radius = np.hypot(y, x)
    return np.select([radius <= 0.5, radius <= 1.5, radius <= 3], [0, 1 + side, 5 + side], 9)
