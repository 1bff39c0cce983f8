"""How the B-scans of a scan lie on the fundus."""

from dataclasses import dataclass

import numpy as np

from monai_ext.volume import Pattern, Side

# Eye tracking turns the lines of a raster by less; those of a star span at least a right angle.
PARALLEL = np.cos(np.radians(10))
ALONG_AXIS = np.cos(np.radians(20))


@dataclass(frozen=True)
class Layout:
    """The scan pattern.

    Attributes:
        offsets: of each B-scan of a raster along the slow axis, in the file's order and in any one unit.
        first_bscan: the side of the fundus with the smallest offset.
        turned: the A-scans do not run from left to right on the fundus, so its sides cannot be named.
    """

    pattern: Pattern = "raster"
    offsets: np.ndarray | None = None
    first_bscan: Side | None = None
    turned: bool = False

    @property
    def gap(self) -> float | None:
        """The mean distance between neighbouring B-scans, in the unit of `offsets`."""
        return None if self.offsets is None else float(np.ptp(self.offsets)) / (len(self.offsets) - 1)


def layout_from_lines(lines: np.ndarray) -> Layout:
    """Classify B-scans from their (B-scan, start or end, x or y) on the fundus image, where y points down."""
    steps = lines[:, 1] - lines[:, 0]
    lengths = np.linalg.norm(steps, axis=1, keepdims=True)
    if len(lines) < 2 or not (np.isfinite(lines).all() and lengths.all()):
        return Layout()
    directions = steps / lengths
    if (directions @ directions[0]).min() < PARALLEL:
        return Layout("radial")
    right, down = directions.mean(axis=0) / np.linalg.norm(directions.mean(axis=0))
    offsets = lines.mean(axis=1) @ [-down, right]
    if np.ptp(offsets) < 1e-6 * lengths[0, 0]:
        return Layout("line")
    downwards = offsets[-1] >= offsets[0]
    offsets = offsets if downwards else -offsets
    if right < ALONG_AXIS:
        return Layout(offsets=offsets, turned=True)
    return Layout(offsets=offsets, first_bscan="superior" if downwards else "inferior")
