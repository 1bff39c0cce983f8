"""Two rasters of one eye, laid on each other."""

import numpy as np

from monai_ext.measure.en_face import EnFace, overlaps

_MOSTLY = 0.5


class Overlay:
    """Carries (B-scan, A-scan) maps of another raster to this one's cells, sharing each cell by area.

    Args:
        own: the places of this raster.
        other: those of the other, from the same origin.
        reverse: whether the other's B-scans run the opposite way over the fundus.
    """

    def __init__(self, own: EnFace, other: EnFace, reverse: bool) -> None:
        self._own = own
        self._across = overlaps(own.x_edges, other.x_edges) / np.diff(own.x_edges)[:, None]
        down = overlaps(own.y_edges, other.y_edges)
        if reverse:
            down = overlaps(own.y_edges, -other.y_edges[::-1])[:, ::-1]
        self._down = down / np.diff(own.y_edges)[:, None]

    def carry(self, values: np.ndarray) -> np.ndarray:
        """The mean over each own cell, in which what the other raster does not reach counts as 0."""
        if not values.any():
            return np.zeros((len(self._down), len(self._across)))
        return self._down @ values @ self._across.T

    def difference(self, own: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, float, float]:
        """Own less other, where both are finite: as a map that is NaN elsewhere, its integral, and that area."""
        own_known, other_known = np.isfinite(own), np.isfinite(other)
        shared = np.where(own_known, self.carry(other_known), 0)
        weighted = np.where(own_known, own * shared - self.carry(np.nan_to_num(other)), 0)
        change = np.divide(weighted, shared, out=np.full(own.shape, np.nan), where=shared > _MOSTLY)
        return change.astype(np.float32), self._own.integrate(weighted), self._own.integrate(shared)

    def facing_bscans(self) -> list[int | None]:
        """For each own B-scan, the other's that lies at the same place."""
        return [int(shares.argmax()) if shares.sum() > _MOSTLY else None for shares in self._down]
