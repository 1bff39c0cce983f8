"""A whole eye, and how it is cut into B-scans."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from monai_ext.simulation.draws import Draw
from monai_ext.simulation.retina import Retina
from monai_ext.simulation.section import Feature, Section


@dataclass(frozen=True)
class Eye:
    """The same eye whichever device scans it. Lengths are in mm from the middle of the scanned field.

    Attributes:
        features: in the order in which they change the layers and are painted.
        focus: where its disease is, or else the fovea.
        fluid: scales all IRF and SRF.
    """

    retina: Retina
    features: Sequence[Feature]
    focus: tuple[float, float]
    seed: int
    fluid: float = 1.0

    @property
    def fovea(self) -> tuple[float, float]:
        return self.retina.fovea

    def treated(self, fluid: float) -> "Eye":
        """The eye at another visit, when the heights of its fluid are this share of what they were."""
        return replace(self, fluid=fluid)

    def section(self, *, middle: tuple[float, float], shape: tuple[int, int], step: tuple[float, float]) -> Section:
        """Cut one B-scan around the point `middle` (x, y). `shape` and `step` are (depth, A-scan)."""
        x = middle[0] + (np.arange(shape[1]) - (shape[1] - 1) / 2) * step[1]
        z = ((np.arange(shape[0], dtype=np.float32) + 0.5) * np.float32(step[0]))[:, None]
        stack = self.retina.stack(x, middle[1], 0.64 * shape[0] * step[0])
        stack.fluid = self.fluid
        for feature in self.features:
            feature.reshape(stack)
        section = Section(stack, z, step, Draw([self.seed, round(middle[1] * 1000) % 100_000]))
        for feature in (self.retina, *self.features):
            feature.paint(section)
        section.image = np.maximum(section.image * section.shade, 0).astype(np.float32)
        return section
