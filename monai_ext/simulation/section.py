"""One cut through an eye, first as a stack of layers and then as a picture.

Lengths are in mm: x runs along a B-scan, y across B-scans and z into the eye. Reflectivity is on a display scale,
from 0 in clear fluid to about 1 in the pigment epithelium.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy import ndimage

from monai_ext.classes import LESIONS, OUTSIDE
from monai_ext.simulation.draws import Draw

OUTPUTS = (*LESIONS.names, *OUTSIDE)
"""What the simulator's labels mean. The background is healthy retina."""
RETINA, IRF, SRF, PED, SHRM, VITREOUS, CHOROID = range(len(OUTPUTS))

Profile = np.ndarray | float
"""A value for each A-scan, or one for all."""


@dataclass
class Layer:
    """A sheet of tissue."""

    thickness: Profile
    reflectivity: Profile
    label: np.ndarray | int = RETINA

    def fade(self, towards: Profile, share: Profile) -> None:
        self.reflectivity = self.reflectivity + (towards - self.reflectivity) * share


@dataclass
class Stack:
    """The layers along a line, from the vitreous down. They rest on Bruch's membrane, so a lesion lifts all above it.

    Attributes:
        bruch: the depth of that membrane.
        fluid: scales every collection of fluid; less than 1 after treatment.
        disorder: from 0 to 1, how far the inner layers have lost their contrast.
        transmission: the factor on the light that reaches the choroid.
        membrane: the factor on the reflectivity of Bruch's membrane.
    """

    x: np.ndarray
    y: float
    layers: dict[str, Layer]
    bruch: np.ndarray
    fluid: float = 1.0
    disorder: Profile = 0.0
    transmission: Profile = 1.0
    membrane: Profile = 1.0

    def thickness(self, *names: str) -> np.ndarray:
        """Of these layers together, or of all."""
        total = np.zeros(len(self.x))
        for name in names or self.layers:
            total += self.layers[name].thickness
        return total

    def smooth(self, profile: np.ndarray, length: float) -> np.ndarray:
        if len(self.x) < 2:
            return profile
        return ndimage.gaussian_filter1d(profile, length / (self.x[1] - self.x[0]), mode="nearest", truncate=3)

    def harm_photoreceptors(self, share: np.ndarray) -> None:
        for name in ("external limiting", "ellipsoid", "interdigitation"):
            self.layers[name].fade(self.layers["myoid"].reflectivity + 0.08, np.clip(share, 0, 1))


@dataclass
class Section:
    """A stack as a (depth, A-scan) picture, on which lesions and vessels are then painted.

    Attributes:
        z: the depth of each row, as a column.
        draw: for texture, which need not continue into the next B-scan.
        top: the upper surface of each layer, and of the `choroid`.
        shade: the share of the light that reaches each pixel.
    """

    stack: Stack
    z: np.ndarray
    step: tuple[float, float]
    draw: Draw
    x: np.ndarray = field(init=False)
    top: dict[str, np.ndarray] = field(init=False)

    def __post_init__(self) -> None:
        stack, layers = self.stack, self.stack.layers.values()
        self.x = stack.x
        thickness = self._rows([*(layer.thickness for layer in layers), 0.0])
        self._surfaces = (stack.bruch - np.cumsum(thickness[::-1], axis=0)[::-1]).astype(np.float32)
        self.top = dict(zip([*stack.layers, "choroid"], self._surfaces, strict=True))
        self.ilm, self.bruch = self._surfaces[0].copy(), self._surfaces[-1]
        self.image = self._fill([0.0, *(layer.reflectivity for layer in layers), 0.0], self._surfaces)
        on_pixel_edges = np.round(self._surfaces / self.step[0]) * self.step[0]
        labels = self._fill([VITREOUS, *(layer.label for layer in layers), CHOROID], on_pixel_edges)
        self.label = np.rint(labels).astype(np.uint8)
        self.shade = np.ones_like(self.image)

    def below(self, surface: np.ndarray) -> np.ndarray:
        """The share of each pixel that lies below `surface`."""
        return np.clip((self.z - surface.astype(np.float32)) / self.step[0] + 0.5, 0, 1)

    def between(self, upper: str, lower: str) -> np.ndarray:
        """The share of each pixel from the top of one layer to the top of another."""
        return self.below(self.top[upper]) - self.below(self.top[lower])

    def texture(self, axial: float, lateral: float, along: np.ndarray | None = None) -> np.ndarray:
        return self.draw.texture(self.z if along is None else self.z - along, self.x, (axial, lateral))

    def box(self, z: float, x: float, half_height: float, half_width: float) -> tuple[slice, slice]:
        """The pixels within these distances of a point."""
        top, bottom = np.searchsorted(self.z[:, 0], (z - half_height, z + half_height))
        left, right = np.searchsorted(self.x, (x - half_width, x + half_width))
        return slice(top, bottom), slice(left, right)

    def column(self, x: float) -> int:
        return min(int(np.searchsorted(self.x, x)), len(self.x) - 1)

    def _rows(self, profiles: Sequence[Profile]) -> np.ndarray:
        rows = np.empty((len(profiles), len(self.x)))
        for row, profile in zip(rows, profiles, strict=True):
            row[:] = profile
        return rows

    def _fill(self, values: Sequence[Profile], surfaces: np.ndarray) -> np.ndarray:
        """A picture with one value above, between and below the surfaces: the running sum of the steps at each."""
        depth, width = len(self.z), len(self.x)
        levels = self._rows(values)
        rows, part = np.divmod(np.clip(surfaces / self.step[0], 0, depth), 1)
        pixels, jumps = (rows.astype(int) * width + np.arange(width)).ravel(), np.diff(levels, axis=0)
        steps = np.bincount(
            np.concatenate([pixels, pixels + width]),
            np.concatenate([jumps * (1 - part), jumps * part]).ravel(),
            (depth + 2) * width,
        )
        steps[:width] += levels[0]
        return steps.reshape(-1, width)[:depth].cumsum(axis=0, dtype=np.float32)


class Feature:
    """Something that an eye has. It draws all that makes it what it is when it is built, and so continues from one
    B-scan to the next."""

    def reshape(self, stack: Stack) -> None:
        """Change the layers."""

    def paint(self, section: Section) -> None:
        """Draw into the picture of the layers."""
