"""The retina's thickness, from the inner limiting membrane to Bruch's membrane, along the A-scan."""

import numpy as np

from monai_ext.anatomy.surfaces import Surfaces
from monai_ext.measure import etdrs
from monai_ext.measure.coverage import MAX_UNMEASURED_AT_CENTRE, Coverage

MIN_SHARE = 0.75
"""Of a sector that must be measured for its mean to be given. A 20 degree scan misses the rim of the outer ones."""
MAX_GAP_MM = 0.65
"""Between B-scans. Any farther apart, they could miss the foveal pit or a swelling of the central circle."""
NO_RETINA_MM = 0.01
"""The surfaces meet in an A-scan that shows nothing, as where registration has left a blank strip."""


def thickness_map(surfaces: Surfaces, axial: float, coverage: Coverage) -> np.ndarray:
    """(B-scan, A-scan) in mm, and NaN where it is not measured."""
    thickness = (surfaces.bruch - surfaces.ilm).T * axial
    return np.where(coverage.measured & (thickness > NO_RETINA_MM), thickness, np.nan).astype(np.float32)


def field_means(thickness: np.ndarray, grid: etdrs.Grid, coverage: Coverage) -> np.ndarray:
    """The mean of a thickness map in each of the nine fields, and NaN in those of which too little is measured."""
    is_dense = np.diff(grid.en_face.y_edges)[:, None] <= MAX_GAP_MM
    shares = grid.integrate(np.isfinite(thickness) & is_dense) / etdrs.field_areas()
    enough = shares >= [1 - MAX_UNMEASURED_AT_CENTRE, *[MIN_SHARE] * 8]
    # A gap is bridged, since leaving it out would tilt the mean towards the rest of a sloping field.
    filled = coverage.filled(thickness)
    sums, areas = grid.integrate(np.nan_to_num(filled)), grid.integrate(np.isfinite(filled))
    return np.divide(sums, areas, out=np.full(9, np.nan), where=enough)


def macular_volume(means: np.ndarray) -> float:
    """In mm3 within the 6 mm circle: each field's mean thickness in mm, times its whole area."""
    return float(means @ etdrs.field_areas())
