"""Where the A-scans and B-scans of a raster lie on the fundus."""

from dataclasses import dataclass

import numpy as np

from monai_ext.volume import Volume


@dataclass(frozen=True)
class EnFace:
    """Places in mm from an origin, which is the centre of the ETDRS grid.

    Attributes:
        x: of each A-scan.
        y: of each B-scan.
        x_edges: of the cells that the A-scans stand for.
        y_edges: of the slabs that the B-scans stand for.
    """

    x: np.ndarray
    y: np.ndarray
    x_edges: np.ndarray
    y_edges: np.ndarray

    @classmethod
    def of(cls, volume: Volume) -> "EnFace | None":
        """From the centre of the OCT picture. None without a raster."""
        widths = volume.bscan_widths
        if widths is None:
            return None
        x_edges = np.arange(volume.voxels.shape[0] + 1) * volume.spacing.lateral
        y_edges = np.concatenate([[0], np.cumsum(widths)])
        x = x_edges[:-1] + volume.spacing.lateral / 2
        y = y_edges[:-1] + widths / 2
        if volume.positions is not None:
            y = volume.positions - volume.positions[0] + widths[0] / 2
        return cls(x, y, x_edges, y_edges).moved_to(x[volume.window[0]].mean(), (y[0] + y[-1]) / 2)

    def moved_to(self, x: float, y: float) -> "EnFace":
        """With the origin at this place."""
        return EnFace(self.x - x, self.y - y, self.x_edges - x, self.y_edges - y)

    def place(self, ascan: float, bscan: float) -> tuple[float, float]:
        """The (x, y) of an A-scan and a B-scan, which may be fractions."""
        return float(np.interp(ascan, range(len(self.x)), self.x)), float(np.interp(bscan, range(len(self.y)), self.y))

    def indices(self, x: float, y: float) -> tuple[float, float]:
        """The inverse of `place`. Beyond the scan, it gives the first or the last."""
        return float(np.interp(x, self.x, range(len(self.x)))), float(np.interp(y, self.y, range(len(self.y))))

    def integrate(self, values: np.ndarray) -> float:
        """The integral of a (B-scan, A-scan) map over the whole scan."""
        return float(np.diff(self.y_edges) @ values @ np.diff(self.x_edges))


def overlaps(edges: np.ndarray, other_edges: np.ndarray) -> np.ndarray:
    """(cell, other cell): the length that they share."""
    return np.diff(np.clip(edges[:, None], other_edges[:-1], other_edges[1:]), axis=0)
