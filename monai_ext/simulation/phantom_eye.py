"""The anatomy of the phantom: a macula with four kinds of lesion, the same whichever device scans it.

Lengths are in mm. x runs along a B-scan and y across B-scans, both from the middle of the field; z is depth.
"""

from typing import NamedTuple

import numpy as np

from monai_ext.classes import Classes

CLASSES = Classes(names=("background", "IRF", "SRF", "PED", "SHRM"), values=range(5))
IRF, SRF, PED, SHRM = CLASSES.foreground

_CYST_REFLECTIVITY = 0.05
_CYST_ROWS = 7


class Layer(NamedTuple):
    """A sheet of tissue. Its reflectivity runs from 0 to 1 on a display scale."""

    thickness: np.ndarray | float
    reflectivity: float
    label: int = 0


class Dome(NamedTuple):
    """A lesion with an elliptical base."""

    x: float
    y: float
    radius_x: float
    radius_y: float
    height: float

    def profile(self, x: np.ndarray, y: float) -> np.ndarray:
        """The height along the line at `y`: a paraboloid, and 0 outside the base."""
        return self.height * np.maximum(
            1 - ((x - self.x) / self.radius_x) ** 2 - ((y - self.y) / self.radius_y) ** 2, 0
        )


class Waves:
    """A smooth random function of two coordinates, with mean 0 and variance 1."""

    def __init__(self, rng: np.random.Generator, wavelength: float, count: int = 8) -> None:
        self._frequencies = rng.normal(0, 2 * np.pi / wavelength, (2, count))
        self._phases = rng.uniform(0, 2 * np.pi, count)

    def __call__(self, x: np.ndarray, y: float) -> np.ndarray:
        angles = x[:, None] * self._frequencies[0] + y * self._frequencies[1] + self._phases
        return np.cos(angles).sum(axis=1) * np.sqrt(2 / len(self._phases))


class Eye:
    """A random eye. Every lesion is long enough in y for a raster of any density to cut it."""

    def __init__(self, rng: np.random.Generator) -> None:
        def dome(x: float, radius: float, height: float) -> Dome:
            width, tall = rng.uniform(0.8, 1.2, 2)
            return Dome(x, rng.uniform(-0.6, 0.6), radius * width, rng.uniform(1.9, 2.5), height * tall)

        self._bruch_depth = rng.uniform(1.1, 1.3)
        self._tilt = rng.uniform(-0.06, 0.06), rng.uniform(-0.025, 0.025)
        self._curvature = rng.uniform(0.003, 0.014)
        self._fovea = rng.uniform(-0.3, 0.3, 2)
        self._nasal_side = rng.choice([-1, 1])
        self._scale = rng.uniform(0.9, 1.1)
        self._undulation, self._roughness = Waves(rng, 5), Waves(rng, 1.2)

        # Shuffled sites, so that a lesion's place along the B-scan does not give its class away.
        sites = rng.permutation([-1.6, 0, 1.6]) + rng.uniform(-0.35, 0.35, 3)
        self._srf = dome(sites[0], 0.95, 0.15)
        self._ped = dome(sites[1], 0.7, 0.19)
        self._shrm = dome(sites[2], 0.7, 0.13)
        self._oedema = dome(rng.uniform(-1.3, 1.3), 1.3, 0.17)
        self._cysts = [
            Dome(
                x=self._oedema.x + self._oedema.radius_x * (column + rng.uniform(-0.06, 0.06)),
                y=self._oedema.y + self._oedema.radius_y * (row + rng.uniform(-0.08, 0.08)),
                radius_x=rng.uniform(0.12, 0.24),
                radius_y=rng.uniform(0.3, 0.5),
                height=rng.uniform(0.55, 0.95),
            )
            for row in np.linspace(-0.75, 0.75, _CYST_ROWS)
            for column in np.linspace(-0.54, 0.54, 4) + rng.uniform(-0.12, 0.12)
        ]
        self._vessels = rng.uniform((-3, -0.4, 0.02), (3, 0.4, 0.05), (7, 3))
        self._choroidal_vessels = rng.uniform((-3.2, -0.3, 0.04, 0.06), (3.2, 0.3, 0.11, 0.2), (36, 4))

    def section(self, x: np.ndarray, y: float, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Cut one B-scan at increasing `x` and `z`: float32 reflectivity and uint8 class indices, (A-scan, depth)."""
        layers = self._layers(x, y)
        bruch = (
            self._bruch_depth
            + self._tilt[0] * x
            + self._tilt[1] * y
            - self._curvature * (x**2 + y**2)
            + 0.008 * self._undulation(x, y)
        )
        thickness = np.stack([np.broadcast_to(layer.thickness, x.shape) for layer in layers.values()])
        # Layers are stacked on Bruch's membrane, so a lesion lifts all that lies above it.
        tops = bruch - np.cumsum(thickness[::-1], axis=0)[::-1]
        top = dict(zip(layers, tops, strict=True))

        first_rows = np.searchsorted(z, np.vstack([tops, bruch]))
        rows = np.diff(first_rows, axis=0, prepend=0, append=len(z)).T.ravel()
        stack = [Layer(0, 0.02), *layers.values(), Layer(0, 0)]

        def paint(values: list[float], dtype: type) -> np.ndarray:
            return np.repeat(np.tile(np.array(values, dtype), len(x)), rows).reshape(len(x), len(z))

        image = paint([layer.reflectivity for layer in stack], np.float32)
        label = paint([layer.label for layer in stack], np.uint8)
        image += self._choroid(x, y, (z - bruch[:, None]).astype(np.float32))

        middle, half = (top["outer nuclear"] + top["external limiting"]) / 2, layers["outer nuclear"].thickness / 2
        for cyst in self._cysts:
            reach = np.sqrt(cyst.profile(x, y) * cyst.height) * half
            columns = np.flatnonzero(reach)
            inside = np.nonzero(np.abs(z - middle[columns, None]) < reach[columns, None])
            image[columns[inside[0]], inside[1]] = _CYST_REFLECTIVITY
            label[columns[inside[0]], inside[1]] = IRF

        for position, slope, radius in self._vessels:
            offset = (x - position - slope * y) / radius
            columns = np.flatnonzero(np.abs(offset) < 2)
            below = z > top["inner plexiform"][columns, None]
            image[columns] *= 1 - 0.5 * np.exp(-(offset[columns, None] ** 2)) * below
        return image, label

    def _layers(self, x: np.ndarray, y: float) -> dict[str, Layer]:
        """From the vitreous down to Bruch's membrane."""
        radius = np.hypot(x - self._fovea[0], y - self._fovea[1])
        pit = np.exp(-((radius / 0.5) ** 2))
        inner = self._scale * (1 - 0.95 * pit) * (1 + 0.3 * np.exp(-((radius - 1.1) ** 2)))
        rough = 1 + 0.07 * self._roughness(x, y)
        return {
            "nerve fibre": Layer(inner * rough * (0.014 + 0.005 * radius + 0.004 * self._nasal_side * x), 0.8),
            "ganglion cell": Layer(inner * 0.034, 0.36),
            "inner plexiform": Layer(inner * 0.034, 0.5),
            "inner nuclear": Layer(inner * 0.03, 0.27),
            "outer plexiform": Layer(inner * rough * 0.024, 0.48),
            "outer nuclear": Layer(self._scale * 0.065 + 0.03 * pit + self._oedema.profile(x, y), 0.24),
            "external limiting": Layer(0.008, 0.45),
            "myoid": Layer(0.014, 0.28),
            "ellipsoid": Layer(0.014, 0.85),
            "outer segments": Layer(0.016 * rough, 0.45),
            "SRF": Layer(self._srf.profile(x, y) * rough, 0.06, SRF),
            "SHRM": Layer(self._shrm.profile(x, y) * rough, 0.6, SHRM),
            "pigment epithelium": Layer(0.028, 0.95),
            "PED": Layer(self._ped.profile(x, y) * rough, 0.17, PED),
            "Bruch's membrane": Layer(0.008, 0.6),
        }

    def _choroid(self, x: np.ndarray, y: float, depth: np.ndarray) -> np.ndarray:
        """Reflectivity at each `depth` below Bruch's membrane: it fades, and vessels leave dark holes."""
        image = np.where(depth >= 0, 0.52 * np.exp(-(np.abs(depth / 0.3) ** 1.5)), 0)
        for position, slope, radius, centre in self._choroidal_vessels:
            offset = (x - position - slope * y) / radius
            columns = np.flatnonzero(np.abs(offset) < 1)
            distance = offset[columns, None] ** 2 + ((depth[columns] - centre) / (0.35 * radius)) ** 2
            image[columns] *= np.clip(distance, 0.55, 1)
        return image
