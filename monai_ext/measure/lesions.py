"""The volumes and areas of lesions, from their height in each A-scan. A figure that a gap would falsify is None."""

from dataclasses import dataclass

import numpy as np

from monai_ext.measure import etdrs
from monai_ext.measure.coverage import (
    MAX_UNMEASURED,
    MAX_UNMEASURED_AT_CENTRE,
    NEGLIGIBLE_MM2,
    NEGLIGIBLE_NL,
    Coverage,
    Region,
    hides_too_much,
)
from monai_ext.volume import NL_PER_MM3, UM_PER_MM

_CENTRAL_RADIUS_MM = 0.5
_NOTHING_MM2 = 1e-6


def count_along_depth(mask: np.ndarray, class_count: int) -> np.ndarray:
    """(class, B-scan, A-scan). Masks are mostly background, so only the rows that hold something are compared."""
    counts = np.zeros((class_count - 1, mask.shape[2], mask.shape[0]), dtype=np.int32)
    for bscan, plane in enumerate(mask.T):
        largest = plane.max(axis=1)
        rows = plane[largest > 0]
        for index in range(1, min(class_count, int(largest.max()) + 1)):
            counts[index - 1, bscan] = (rows == index).sum(axis=0, dtype=np.int32)
    return counts


@dataclass(frozen=True)
class Volumes:
    """Of one class, in nL.

    Attributes:
        total: in the whole scan.
        discs: by the circle's diameter in mm.
        fields: in each of the grid's nine.
        central_height_um: the largest in the central circle.
    """

    total: float | None
    discs: dict[int, float | None]
    fields: list[float | None]
    central_height_um: float | None


class VolumeGauge:
    """Measures the lesions of one raster.

    Attributes:
        shares: of each circle that was measured, by its diameter in mm.
    """

    def __init__(self, grid: etdrs.Grid, coverage: Coverage) -> None:
        self._grid, self._coverage = grid, coverage
        scanned, unmeasured = grid.integrate(coverage.scanned), grid.integrate(coverage.unmeasured)
        self._fields = [Region(*areas) for areas in zip(scanned, unmeasured, strict=True)]
        self._discs, self.shares = {}, {}
        for diameter, fields in etdrs.DISCS.items():
            limit = MAX_UNMEASURED_AT_CENTRE if diameter <= 3 else MAX_UNMEASURED
            self._discs[diameter] = disc = Region(scanned[fields].sum(), unmeasured[fields].sum(), limit)
            self.shares[diameter] = abs(float((disc.scanned - disc.unmeasured) / etdrs.field_areas()[fields].sum()))
        self._fields[0] = self._discs[1]
        self._whole = Region(grid.en_face.integrate(coverage.scanned), grid.en_face.integrate(coverage.unmeasured))

    def __call__(self, heights: np.ndarray) -> Volumes:
        """Measure (B-scan, A-scan) heights in mm."""
        en_face, hidden_heights = self._grid.en_face, self._coverage.hidden(heights)
        found, hidden = (self._grid.integrate(values) * NL_PER_MM3 for values in (heights, hidden_heights))
        fields = [_if_sound([region], *nl) for region, *nl in zip(self._fields, found, hidden, strict=True)]

        # An obscured centre may hide all that there is, so it empties every figure that includes it.
        enclosed, discs = [], {}
        for diameter, inside in etdrs.DISCS.items():
            enclosed.append(self._discs[diameter])
            discs[diameter] = _if_sound(enclosed, found[inside].sum(), hidden[inside].sum())
        in_all = (en_face.integrate(values) * NL_PER_MM3 for values in (heights, hidden_heights))
        total = _if_sound([self._discs[1], self._discs[3], self._whole], *in_all)

        central = heights[np.hypot(en_face.y[:, None], en_face.x) <= _CENTRAL_RADIUS_MM]
        height = float(central.max()) * UM_PER_MM if central.size and discs[1] is not None else None
        return Volumes(total, discs, fields, height)


def bscan_areas(heights: np.ndarray, coverage: Coverage, lateral: float, centre: float) -> list[float | None]:
    """The area in mm2 of a class in each B-scan.

    Args:
        heights: (B-scan, A-scan), in mm.
        lateral: the A-scans' distance in mm.
        centre: the A-scan of the fovea, or else of the picture's centre.
    """
    central = np.abs(np.arange(heights.shape[1]) - centre) * lateral <= _CENTRAL_RADIUS_MM
    found, hidden = (values.sum(axis=1) * lateral for values in (heights, coverage.hidden(heights)))
    areas = []
    for bscan, (scanned, unmeasured) in enumerate(zip(coverage.scanned, coverage.unmeasured, strict=True)):
        regions = [Region(scanned[central].sum(), unmeasured[central].sum()), Region(scanned.sum(), unmeasured.sum())]
        areas.append(_if_sound(regions, found[bscan], hidden[bscan], NEGLIGIBLE_MM2))
    return areas


def _if_sound(regions: list[Region], found: float, hidden: float, negligible: float = NEGLIGIBLE_NL) -> float | None:
    """The figure of the last of `regions`, which encloses the others."""
    if regions[-1].scanned < _NOTHING_MM2 or any(region.is_obscured for region in regions):
        return None
    return None if hides_too_much(found, hidden, negligible) else float(found)
