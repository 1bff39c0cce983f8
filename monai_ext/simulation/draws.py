"""The random numbers, surfaces and textures that eyes are made of. Lengths are in mm."""

from functools import cache

import numpy as np
from scipy import ndimage

_TILE, _TILE_GRAIN = 1024, 12


class Draw:
    """Named distributions on one generator."""

    def __init__(self, seed: int | list[int] | np.random.Generator) -> None:
        self.rng = np.random.default_rng(seed)

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def between(self, low: float, high: float) -> float:
        return low + (high - low) * self.rng.random()

    def scale(self, low: float, high: float) -> float:
        """Uniform in the logarithm: for sizes, of which small ones are as common as large ones."""
        return low * (high / low) ** self.rng.random()

    def around(self, value: float, spread: float) -> float:
        """`value` times a log-normal factor."""
        return value * float(np.exp(self.rng.normal(0, spread)))

    def near(self, place: tuple[float, float], spread: float) -> tuple[float, float]:
        return self.rng.normal(place[0], spread), self.rng.normal(place[1], spread)

    def count(self, low: int, high: int) -> int:
        """From `low` to `high`, both included."""
        return int(self.rng.integers(low, high + 1))

    def seed(self) -> int:
        return int(self.rng.integers(2**62))

    def texture(self, z: np.ndarray, x: np.ndarray, grain: tuple[float, float]) -> np.ndarray:
        """Smooth noise of mean 0 and variance 1, in blobs of about `grain` (depth, lateral).

        `z` is a column of depths, or a depth for each pixel, which bends the texture along a surface.
        """
        row, column = self.rng.integers(_TILE, size=2)
        rows = ((z * (_TILE_GRAIN / grain[0])).astype(np.int32) + row) % _TILE
        columns = ((x * (_TILE_GRAIN / grain[1])).astype(np.int32) + column) % _TILE
        if rows.shape[1] == 1:
            return _noise_tile()[rows[:, 0]].take(columns, axis=1)
        return _noise_tile()[rows, columns]

    def ripple(self, x: np.ndarray, grain: float) -> np.ndarray:
        """The same along one line."""
        return self.texture(np.zeros((1, 1)), x, (1, grain))[0]


@cache
def _noise_tile() -> np.ndarray:
    white = np.random.default_rng(0).standard_normal((_TILE, _TILE), np.float32)
    smooth = ndimage.gaussian_filter(white, _TILE_GRAIN / 2.5, mode="wrap", truncate=3)
    return smooth / smooth.std()


class Waves:
    """A smooth random function of the fundus, with mean 0 and deviation `size`."""

    def __init__(self, draw: Draw, wavelength: float, size: float = 1.0, count: int = 10) -> None:
        self._frequencies = draw.rng.normal(0, 2 * np.pi / wavelength, (2, count))
        self._phases = draw.rng.uniform(0, 2 * np.pi, count)
        self._size = size * np.sqrt(2 / count)

    def __call__(self, x: np.ndarray, y: float) -> np.ndarray:
        angles = x[:, None] * self._frequencies[0] + (y * self._frequencies[1] + self._phases)
        return np.cos(angles.astype(np.float32)).sum(axis=1) * self._size


class Mound:
    """A patch of the fundus with a height: (1 - r^2)^`power` within an ellipse, and 0 outside.

    A power of 0.5 gives a dome with steep sides, and 2 a bell.
    """

    def __init__(
        self, centre: tuple[float, float], radius: float, height: float, power: float = 1.0, length: float = 1.0
    ) -> None:
        self.centre, self.radius, self.height, self.power, self.length = centre, radius, height, power, length

    def __call__(self, x: np.ndarray, y: float) -> np.ndarray:
        inside = 1 - ((x - self.centre[0]) ** 2 + ((y - self.centre[1]) / self.length) ** 2) / self.radius**2
        return self.height * np.maximum(inside, 0) ** self.power


def ramp(values: np.ndarray, low: float, high: float) -> np.ndarray:
    """0 up to `low`, 1 from `high`, and linear in between."""
    return np.clip((values - low) / (high - low), 0, 1)
