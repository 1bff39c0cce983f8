"""Finding the fovea: the cues of each place, weighed, give the chance that it lies there."""

import math
from dataclasses import dataclass

import numpy as np

from monai_ext.measure.en_face import EnFace
from monai_ext.measure.fovea_cues import STEP_MM, Cues
from monai_ext.volume import Volume

CUE_WEIGHTS = {
    "narrow pit": 3.9,
    "wide pit": 3.6,
    "clear pit": 3.1,
    "clear pit with its fluid": 2.7,
    "dome": 5.0,
    "few nerve fibres": 3.7,
    "clearly dark surface": 1.7,
    "dark inner retina": 4.5,
    "layers bend narrowly": 5.6,
    "layers bend widely": 3.2,
}
ABSENT = 6.4
"""The weighted cues are the log odds of 1 mm2, and this is that of no fovea in the scan. `benchmarks/fovea_weights.py`
fits them all to simulated eyes."""

CERTAIN_MM = 0.5
"""The largest uncertainty that needs no review."""
USABLE_MM = 1.0
"""The largest at which the best guess is still a better place for the grid than the scan's centre."""
CONFIDENCE = 0.8

_HIDDEN = ABSENT + 2
"""The least log odds of a place that cannot be seen, so that a faint dip elsewhere is not taken for a hidden fovea."""
_AIMED, _AIM_MM, _FIELD_MM2 = 0.8, 0.4, 36
"""Most scans are aimed at the fovea, to about this distance. In the others it lies anywhere in such a field."""
_LINE_WIDTH_MM = 0.6
_PEAK_MM = 0.3
_INSIDE_MM = 0.05
"""How far from the ends of the B-scans a fovea must lie. One just beyond them looks like one at the very end."""
_BESIDE_MM = 0.1
"""How far it may seem to lie beside the outermost B-scan's slab, since it is placed less finely that way."""


@dataclass(frozen=True)
class Fovea:
    """The most likely place of the fovea.

    Attributes:
        ascan: counted from 0, with fractions.
        bscan: likewise.
        uncertainty_mm: the radius around it that holds the fovea with a chance of `CONFIDENCE`. It is infinite if the
            whole scan does not.
        is_outside: it was found, but at or beyond the scan's edge.
    """

    ascan: float
    bscan: float
    uncertainty_mm: float
    is_outside: bool = False

    @property
    def is_found(self) -> bool:
        return self.uncertainty_mm <= USABLE_MM and not self.is_outside


def find_fovea(volume: Volume, cues: Cues) -> Fovea:
    """In a scan that is no raster, it is sought along the B-scan that shows it best."""
    log_odds = np.sum([weight * cues.values[name] for name, weight in CUE_WEIGHTS.items()], axis=0)
    log_odds = np.where(cues.is_hidden, np.maximum(log_odds, _HIDDEN), log_odds)
    scanned = np.arange(volume.voxels.shape[0])[volume.window[0]]
    half_width = len(scanned) * volume.spacing.lateral / 2
    if (en_face := EnFace.of(volume)) and cues.y is not None:
        x, y, uncertainty = _locate(log_odds, cues.x, cues.y, STEP_MM**2)
        is_along = abs(x) <= half_width - _INSIDE_MM
        is_across = en_face.y_edges[0] - _BESIDE_MM <= y <= en_face.y_edges[-1] + _BESIDE_MM
        is_outside = uncertainty <= USABLE_MM and not (is_along and is_across)
        return Fovea(*en_face.indices(x, y), uncertainty, is_outside)
    bscan = int(log_odds.max(axis=1).argmax())
    x, _, uncertainty = _locate(log_odds[bscan : bscan + 1], cues.x, np.zeros(1), STEP_MM * _LINE_WIDTH_MM)
    ascan = np.clip(scanned.mean() + x / volume.spacing.lateral, scanned[0], scanned[-1])
    return Fovea(float(ascan), bscan, uncertainty)


def _locate(log_odds: np.ndarray, x: np.ndarray, y: np.ndarray, cell_mm2: float) -> tuple[float, float, float]:
    """The (x, y) of the most likely peak, and its uncertainty."""
    aimed = np.exp(-(y[:, None] ** 2 + x**2) / (2 * _AIM_MM**2)) * _FIELD_MM2 / (2 * math.pi * _AIM_MM**2)
    odds = np.exp(log_odds) * cell_mm2
    chances = odds * (_AIMED * aimed + 1 - _AIMED)
    chances /= chances.sum() + (1 - _AIMED) * math.exp(ABSENT)

    # The aim helps to choose among peaks, but must not pull the chosen one towards the scan's centre.
    row, column = np.unravel_index(chances.argmax(), chances.shape)
    peak = np.where(np.hypot(y[:, None] - y[row], x - x[column]) <= _PEAK_MM, odds, 0)
    best_x, best_y = np.average(x, weights=peak.sum(axis=0)), np.average(y, weights=peak.sum(axis=1))

    distances = np.hypot(y[:, None] - best_y, x - best_x).ravel()
    nearest_first = distances.argsort()
    enough = np.flatnonzero(np.cumsum(chances.ravel()[nearest_first]) >= CONFIDENCE)
    return float(best_x), float(best_y), float(distances[nearest_first[enough[0]]]) if len(enough) else math.inf
