"""Single B-scans of random eyes, for training."""

import numpy as np

from monai_ext.simulation.devices import random_device
from monai_ext.simulation.diseases import random_eye
from monai_ext.simulation.draws import Draw
from monai_ext.simulation.section import Section
from monai_ext.volume import Spacing

PIXEL_MM = (0.008, 0.02)
"""(axial, lateral)"""


def random_section(draw: Draw, shape: tuple[int, int], pixel_mm: tuple[float, float]) -> Section:
    """A cut through a random eye, most often through its disease, and now and then through its optic disc.

    Its true pixels differ from `pixel_mm` by some 10%, as eyes differ in length and spacings are often nominal.
    """
    eye = random_eye(draw.seed())
    x, y = draw.rng.normal(eye.focus[0] / 2, 0.4), draw.rng.normal(eye.focus[1], 0.13)
    if draw.chance(0.22):
        y = draw.rng.normal(eye.focus[1], 1.5)
    if draw.chance(0.1):
        x = eye.retina.nasal * draw.between(1.8, 4)
    step = draw.around(pixel_mm[0], 0.09), draw.around(pixel_mm[1], 0.14)
    return eye.section(middle=(x, y), shape=shape, step=step)


def simulate_bscan(
    rng: np.random.Generator, shape: tuple[int, int] = (240, 300)
) -> tuple[np.ndarray, np.ndarray, Spacing]:
    """A random eye on a random device: (depth, A-scan) grey values from 0 to 1, indices into `OUTPUTS`, the spacing."""
    draw = Draw(rng)
    section = random_section(draw, shape, PIXEL_MM)
    image = random_device(draw).record(section.image, section.step, draw)
    return image, section.label, Spacing(section.step[1], section.step[0], None)
