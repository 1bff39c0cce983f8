"""Which figures of a scan still hold, where a blink, a shadow or a clipped retina leaves A-scans unmeasured."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from monai_ext.volume import Volume

MAX_UNMEASURED = 0.2
"""The share of a region that may be unmeasured."""
MAX_UNMEASURED_AT_CENTRE = 0.1
"""Likewise within 3 mm around the centre, where most fluid lies and a blink could hide all of it."""
MAX_HIDDEN = 0.1
"""The share of a figure that unmeasured A-scans may hide, to judge by the measured ones around them."""
NEGLIGIBLE_NL = 0.5
NEGLIGIBLE_MM2 = 0.001


class Coverage:
    """What was seen of the retina. All maps are (B-scan, A-scan).

    Attributes:
        scanned: inside the OCT picture, as against its margins.
        measured: the whole retina can be seen.
        unmeasured: scanned, but not measured.
    """

    def __init__(self, volume: Volume) -> None:
        ascans, _, bscans = volume.voxels.shape
        self.scanned = np.zeros((bscans, ascans), dtype=bool)
        self.scanned[:, volume.window[0]] = True
        self.measured = self.scanned if volume.measured is None else self.scanned & volume.measured.T
        self.unmeasured = self.scanned & ~self.measured
        self._nearest = None
        if self.unmeasured.any() and self.measured.any():
            # B-scans that form no raster say nothing about each other.
            gap = volume.spacing.bscan if volume.bscan_widths is not None else ascans * volume.spacing.lateral
            self._nearest = ndimage.distance_transform_edt(
                ~self.measured, sampling=(gap, volume.spacing.lateral), return_distances=False, return_indices=True
            )

    def filled(self, values: np.ndarray) -> np.ndarray:
        """The map with each unmeasured A-scan taken from the nearest measured one."""
        if self._nearest is None:
            return values
        return np.where(self.unmeasured, values[tuple(self._nearest)], values)

    def hidden(self, heights: np.ndarray) -> np.ndarray:
        """By how much a lesion's height in each unmeasured A-scan differs from that in the nearest measured one."""
        return np.abs(self.filled(heights) - heights)


@dataclass(frozen=True)
class Region:
    """A part of a scan that has a figure of its own: a sector, a circle, a B-scan or all of it.

    Attributes:
        scanned: its size, as far as it was scanned.
        unmeasured: how much of that is unmeasured, in the same unit.
        limit: the share that may be.
    """

    scanned: float
    unmeasured: float
    limit: float = MAX_UNMEASURED

    @property
    def is_obscured(self) -> bool:
        return bool(self.unmeasured > self.limit * self.scanned)


def hides_too_much(found: float, hidden: float, negligible: float) -> bool:
    """Whether a gap that cuts through a lesion falsifies its figure."""
    return bool(hidden > max(MAX_HIDDEN * found, negligible))
