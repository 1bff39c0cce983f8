"""What each place of a scan has in common with a fovea.

The retina is thin there, and it lacks the bright inner layers. Oedema can fill the pit, but the layers still rise to
the surface around it, and the swelling itself tends to lie there. Each cue is the correlation of a map with a
bell-shaped dip. It is taken over measured A-scans only, so the edge of a scan does not pull the result.
"""

from dataclasses import dataclass

import numpy as np

from monai_ext.anatomy.surfaces import Surfaces
from monai_ext.measure.coverage import Coverage
from monai_ext.measure.en_face import EnFace
from monai_ext.volume import Volume

STEP_MM = 0.05
"""Between the places that are tried."""
BEYOND_MM = 0.3
"""How far they reach over the scan's edge."""

_SAMPLE_MM = 0.03
_NARROW, _WIDE, _BROAD = (0.22, 0.5), (0.4, 0.9), (1.0, 2.0)
"""The standard deviations in mm of a dip, and of the surround that it is compared with."""
_VITREOUS_MM = np.arange(-0.075, -0.05, 0.01)
_LAYERS_MM = np.arange(0.015, 0.17, 0.01)
"""Depths under the inner limiting membrane. They are averaged in pairs."""
_BRIGHTNESS_RANGE = (0.3, 1.5)
_THICKNESS_NOISE_MM = 0.01
_BRIGHTNESS_NOISE = 0.05
_LAYER_NOISE = 0.03
_LEAST_DIP_VARIANCE = 0.002


@dataclass(frozen=True)
class Cues:
    """The cues on a grid of places, in mm from the centre of the picture.

    Attributes:
        y: None without a raster, where each row is a B-scan by itself.
        values: (y, x) by name, each from -1 to 1.
        is_hidden: (y, x), where most A-scans around are unmeasured.
    """

    x: np.ndarray
    y: np.ndarray | None
    values: dict[str, np.ndarray]
    is_hidden: np.ndarray


def find_cues(volume: Volume, surfaces: Surfaces, coverage: Coverage, fluid: np.ndarray, lift: np.ndarray) -> Cues:
    """Some A-scan must be measured.

    Args:
        fluid: (B-scan, A-scan), the height in mm of the fluid within the retina.
        lift: likewise, of the lesions under it.
    """
    scanned = np.flatnonzero(coverage.scanned[0])
    columns = scanned[:: max(1, round(_SAMPLE_MM / volume.spacing.lateral))]
    retina = ((surfaces.bruch - surfaces.ilm).T * volume.spacing.axial - lift)[:, columns]
    tissue = retina - fluid[:, columns]
    known = coverage.measured[:, columns] & np.isfinite(retina)
    layers = _layer_brightness(volume, surfaces, columns)
    surface, inner = layers[:2].mean(axis=0), layers[2:5].mean(axis=0)
    contrasts = layers - layers.mean(axis=0)

    en_face = EnFace.of(volume)
    x, y = (columns - scanned.mean()) * volume.spacing.lateral, en_face.y if en_face else None
    narrow, wide, broad = (_Dip(x, y, known, *sizes) for sizes in (_NARROW, _WIDE, _BROAD))
    wide_pit = wide.correlation(tissue, _THICKNESS_NOISE_MM)
    values = {
        "narrow pit": narrow.correlation(tissue, _THICKNESS_NOISE_MM),
        "wide pit": wide_pit,
        "clear pit": _only_if_clear(wide_pit),
        "clear pit with its fluid": _only_if_clear(wide.correlation(retina, _THICKNESS_NOISE_MM)),
        "dome": -broad.correlation(retina, _THICKNESS_NOISE_MM),
        "few nerve fibres": broad.correlation(surface, _BRIGHTNESS_NOISE),
        "clearly dark surface": _only_if_clear(narrow.correlation(surface, _BRIGHTNESS_NOISE)),
        "dark inner retina": narrow.correlation(inner, _BRIGHTNESS_NOISE),
        "layers bend narrowly": narrow.share_explained(contrasts, _LAYER_NOISE),
        "layers bend widely": wide.share_explained(contrasts, _LAYER_NOISE),
    }
    return Cues(_places(x), None if y is None else _places(y), values, narrow.mostly_on(~known))


def _only_if_clear(correlation: np.ndarray) -> np.ndarray:
    return np.maximum(correlation, 0) ** 3


def _layer_brightness(volume: Volume, surfaces: Surfaces, columns: np.ndarray) -> np.ndarray:
    """(depth, B-scan, column) under the surface: 0 is the vitreous, and 1 the usual inner retina of the B-scan."""
    _, depth, bscans = volume.voxels.shape
    surface = surfaces.ilm[columns].T
    known = np.isfinite(surface)

    def at(offsets_mm: np.ndarray) -> np.ndarray:
        rows = np.where(known, surface, 0)[..., None] + offsets_mm / volume.spacing.axial
        samples = volume.voxels[columns[:, None], rows.astype(int).clip(0, depth - 1), np.arange(bscans)[:, None, None]]
        return np.moveaxis(samples, 2, 0).astype(np.float32)

    if not known.any():
        return np.zeros((len(_LAYERS_MM) // 2, *known.shape))
    layers = at(_LAYERS_MM).reshape(-1, 2, *known.shape).mean(axis=1) - np.median(at(_VITREOUS_MM)[:, known])
    inner = layers[:4].mean(axis=0)
    usual = [np.median(row[seen]) if seen.any() else 1.0 for row, seen in zip(inner, known, strict=True)]
    return (layers / np.maximum(usual, 1e-12)[:, None]).clip(*_BRIGHTNESS_RANGE)


def _places(samples: np.ndarray) -> np.ndarray:
    reach = int(((samples[-1] - samples[0]) / 2 + BEYOND_MM) / STEP_MM)
    return (samples[0] + samples[-1]) / 2 + np.arange(-reach, reach + 1) * STEP_MM


class _Dip:
    """A Gaussian dip at every place, fitted by least squares under the weights of a Gaussian surround.

    Both are separable, so each weighted sum over the samples is two matrix products.
    """

    def __init__(self, x: np.ndarray, y: np.ndarray | None, known: np.ndarray, dip: float, surround: float) -> None:
        self._known = known
        self._across = _weights(x, dip, surround)
        self._down = None if y is None else _weights(y, dip, surround)
        self._support = self._sum(known, 0) + 1e-6
        self._mean = self._sum(known, 1) / self._support
        self._variance = np.maximum(self._sum(known, 2) / self._support - self._mean**2, 0) + _LEAST_DIP_VARIANCE

    def correlation(self, values: np.ndarray, noise: float) -> np.ndarray:
        """Of a (B-scan, column) map with the dip. It shrinks where the map varies less than `noise`, or is unknown."""
        explained, variance = self._fit(values)
        return explained * np.sqrt(self._support / (variance + noise**2))

    def share_explained(self, maps: np.ndarray, noise: float) -> np.ndarray:
        """The size of the correlation of several maps together, each of which may dip or rise."""
        explained, variance = self._fit(maps)
        return np.sqrt((explained**2).mean(axis=0) * self._support / (variance.mean(axis=0) + noise**2))

    def mostly_on(self, flags: np.ndarray) -> np.ndarray:
        return self._sum(flags, 1) > 0.5 * self._sum(np.ones_like(flags), 1)

    def _fit(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The standard deviation that the dip explains, negative for a rise, and the variance in all."""
        values = np.where(self._known, values, 0)
        mean = self._sum(values, 0) / self._support
        covariance = self._sum(values, 1) / self._support - mean * self._mean
        variance = np.maximum(self._sum(values**2, 0) / self._support - mean**2, 0)
        return -covariance / np.sqrt(self._variance), variance

    def _sum(self, values: np.ndarray, power: int) -> np.ndarray:
        rows = values @ self._across[power].T
        return rows if self._down is None else self._down[power] @ rows


def _weights(samples: np.ndarray, dip: float, surround: float) -> list[np.ndarray]:
    """(place, sample) along one axis: the surround, times the dip to the power of 0, 1 and 2."""
    squares = (_places(samples)[:, None] - samples) ** 2
    widths = np.gradient(samples) if np.ptp(samples) else 1.0
    weights = np.exp(-squares / (2 * surround**2)) * widths
    weights /= weights.sum(axis=1).max()
    return [weights * np.exp(-power * squares / (2 * dip**2)) for power in range(3)]
