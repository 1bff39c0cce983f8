"""Finding the fovea.

Two maps dip there: the thickness of the retina without its lesions, and the brightness just under its surface, since
the fovea lacks the bright inner layers. Oedema can fill the first dip, but it does not bring those layers back. A
bell-shaped dip is fitted to both maps at every place, to measured A-scans only, so the edge of a scan does not pull it.
"""

from dataclasses import dataclass

import numpy as np

from monai_ext.anatomy.surfaces import Surfaces
from monai_ext.measure.en_face import EnFace
from monai_ext.volume import Volume

MAX_UNCERTAINTY_MM = 0.35

_SAMPLE_MM = 0.03
_STEP_MM = 0.04
_BEYOND_MM = 0.4
_DIP_MM = 0.35
_SURROUND_MM = 0.8
_INNER_DEPTHS_MM = np.linspace(0.015, 0.095, 9)
_OUTER_HEIGHTS_MM = np.linspace(0.005, 0.045, 5)


@dataclass(frozen=True)
class Fovea:
    """The most likely place of the fovea.

    Attributes:
        ascan: counted from 0, with fractions.
        bscan: likewise.
        uncertainty_mm: the mean distance of all places from this one, each weighted by how well it fits.
        is_inside: False if it lies beyond the scan's edge.
    """

    ascan: float
    bscan: float
    uncertainty_mm: float
    is_inside: bool = True

    @property
    def is_found(self) -> bool:
        return self.is_inside and self.uncertainty_mm <= MAX_UNCERTAINTY_MM


def find_fovea(volume: Volume, surfaces: Surfaces, thickness: np.ndarray, lesions: np.ndarray) -> Fovea | None:
    """None for a circle scan, and where nothing is measured.

    Args:
        thickness: (B-scan, A-scan) in mm, and NaN where it is not measured.
        lesions: likewise, the height of all lesions together.
    """
    columns = np.arange(volume.voxels.shape[0])[volume.window[0]][:: max(1, round(_SAMPLE_MM / volume.spacing.lateral))]
    brightness = _inner_brightness(volume, surfaces, columns)
    tissue = (thickness - lesions)[:, columns]
    if volume.pattern == "circle" or not np.isfinite(tissue).any():
        return None
    en_face = EnFace.of(volume)
    x = (columns - columns.mean()) * volume.spacing.lateral
    across, down = _Axis(x), _Axis(en_face.y) if en_face else None
    evidence = _dip_evidence(tissue, 0.12, 0.01, across, down) + _dip_evidence(brightness, 0.3, 0.04, across, down)
    row, column = np.unravel_index(evidence.argmax(), evidence.shape)
    if down is None:
        evidence, dy = evidence[row : row + 1], np.zeros(1)
    else:
        dy = down.places - down.places[row]
    chances = np.exp(evidence - evidence.max())
    uncertainty = np.average(np.hypot(dy[:, None], across.places - across.places[column]), weights=chances)
    bscan = np.interp(down.places[row], en_face.y, range(len(en_face.y))) if down and en_face else row
    is_inside = across.holds(column) and (down is None or down.holds(row))
    return Fovea(float(np.interp(across.places[column], x, columns)), float(bscan), float(uncertainty), is_inside)


class _Axis:
    """The places along one axis at which the fovea is sought, and how they weigh the samples."""

    def __init__(self, samples: np.ndarray) -> None:
        self.samples = samples
        self.places = np.arange(samples[0] - _BEYOND_MM, samples[-1] + _BEYOND_MM, _STEP_MM)
        squares = (self.places[:, None] - samples) ** 2
        widths = np.gradient(samples) if len(samples) > 1 else 1.0
        surround = np.exp(-squares / (2 * _SURROUND_MM**2)) * widths
        dip = np.exp(-squares / (2 * _DIP_MM**2))
        self.weights = [surround * dip**power / surround.sum(axis=1).max() for power in range(3)]

    def holds(self, index: np.integer) -> bool:
        return bool(self.samples[0] - 0.1 <= self.places[index] <= self.samples[-1] + 0.1)


def _dip_evidence(values: np.ndarray, depth: float, noise: float, across: _Axis, down: _Axis | None) -> np.ndarray:
    """The log odds of a dip of about this depth at each place, against a flat map."""

    def total(summed: np.ndarray, power: int) -> np.ndarray:
        rows = summed @ across.weights[power].T
        return down.weights[power] @ rows if down else rows

    known, values = np.isfinite(values).astype(float), np.nan_to_num(values)
    support = total(known, 0) + 1e-9
    mean, dip = total(values, 0) / support, total(known, 1) / support
    covariance = total(values, 1) / support - mean * dip
    dip_variance = total(known, 2) / support - dip**2
    variance = total(values**2, 0) / support - mean**2
    unexplained = variance + 2 * depth * covariance + depth**2 * dip_variance
    return np.logaddexp(0, 8 * support * np.log((variance + noise**2) / (unexplained + noise**2)))


def _inner_brightness(volume: Volume, surfaces: Surfaces, columns: np.ndarray) -> np.ndarray:
    """(B-scan, column): just under the surface, from 0 for the vitreous to 1 for the pigment epithelium."""
    _, depth, bscans = volume.voxels.shape

    def mean_at(surface: np.ndarray, offsets_mm: np.ndarray) -> np.ndarray:
        rows = np.nan_to_num(surface[columns].T[..., None] + offsets_mm / volume.spacing.axial).astype(int)
        return volume.voxels[columns[:, None], rows.clip(0, depth - 1), np.arange(bscans)[:, None, None]].mean(axis=2)

    known = np.isfinite(surfaces.ilm[columns].T)
    if not known.any():
        return np.full(known.shape, np.nan)
    dark = np.median(mean_at(surfaces.ilm, -_INNER_DEPTHS_MM[-3:])[known])
    bright = np.median(mean_at(surfaces.bruch, -_OUTER_HEIGHTS_MM)[known])
    return np.where(known, (mean_at(surfaces.ilm, _INNER_DEPTHS_MM) - dark) / max(bright - dark, 1e-9), np.nan)
