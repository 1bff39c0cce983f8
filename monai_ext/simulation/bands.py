"""Training views of simulated eyes, seen as real scans are: through the network's view."""

from collections.abc import Sequence

import numpy as np
import torch

from monai_ext.classes import IGNORE
from monai_ext.errors import UserError
from monai_ext.simulation.bscans import random_section
from monai_ext.simulation.devices import random_device
from monai_ext.simulation.draws import Draw
from monai_ext.simulation.section import CHOROID, OUTPUTS, VITREOUS
from monai_ext.transforms.view import RetinaView
from monai_ext.volume import Spacing

FIELD_MM = (1.8, 5.1)
"""(depth, width) of the B-scans that views are cut from."""
SPARE_ROWS, STRAY_ROWS = 24, 80
"""A view lies anywhere in a band that is `SPARE_ROWS` taller. Some lie up to `STRAY_ROWS` off, in the vitreous or the
choroid, as parts of a band that noise or a membrane has made tall do."""
LEVELS = 160
"""Stored grey levels for a reflectivity of 1."""


class SimulatedBands:
    """A pool of simulated B-scans. Each is drawn when first used, and meets a new device every time.

    Args:
        eyes: the size of the pool. An eye takes about 0.1 MB.
        size: (rows, columns) of a view.
        seed: chooses the eyes.
        tall_prob: the share of the draws whose views are (columns, rows) instead, to hold tall lesions whole.

    Example:
        >>> bands = SimulatedBands(eyes=100, size=(128, 192), view=RetinaView(pixel_mm=(0.008, 0.02), height=128))
        >>> images, labels = bands.draw(8, np.random.default_rng(0))
    """

    outputs = OUTPUTS

    def __init__(
        self, *, eyes: int, size: Sequence[int], view: RetinaView, seed: int = 0, tall_prob: float = 0.0
    ) -> None:
        if view.plain:
            raise UserError("Simulated scans come as flattened bands. With plain_view, train on a data list alone.")
        self.eyes, self.size, self.seed, self.tall_prob = eyes, (size[0], size[1]), seed, tall_prob
        self.pixel_mm = view.pixel_mm
        self.shape = (round(FIELD_MM[0] / self.pixel_mm[0]), max(round(FIELD_MM[1] / self.pixel_mm[1]), *size))
        self._pool: dict[int, np.ndarray] = {}

    def draw(self, count: int, rng: np.random.Generator) -> tuple[torch.Tensor, torch.Tensor]:
        """uint8 (count, 1, rows, columns) views, and their labels as indices into `outputs`."""
        draw = Draw(rng)
        rows, columns = self.size[::-1] if draw.chance(self.tall_prob) else self.size
        images, labels = zip(*(self._record(draw) for _ in range(count)), strict=True)
        view = RetinaView(pixel_mm=self.pixel_mm, height=rows + 2 * STRAY_ROWS)
        bands = view(np.stack(images), Spacing(self.pixel_mm[1], self.pixel_mm[0], None))
        placed = bands.place_labels(np.stack(labels))
        # What lies beyond the recorded depth is outside the retina too.
        middle = placed.shape[1] // 2
        placed[:, :middle].masked_fill_(placed[:, :middle] == IGNORE, VITREOUS)
        placed.masked_fill_(placed == IGNORE, CHOROID)

        views = torch.empty((2, count, 1, rows, columns), dtype=torch.uint8)
        for index, label in enumerate(placed):
            filled = (label < VITREOUS).any(1).nonzero()
            spare = max(int(filled[-1] - filled[0]) - rows if len(filled) else 0, 0) // 2 + SPARE_ROWS // 2
            shift = draw.count(-STRAY_ROWS, STRAY_ROWS // 3) if draw.chance(0.16) else draw.count(-spare, spare)
            top = int(np.clip(middle - rows // 2 + shift, 0, len(label) - rows))
            left = draw.count(0, self.shape[1] - columns)
            window = (index, slice(top, top + rows), slice(left, left + columns))
            views[0, index, 0] = (bands.images[window] * draw.around(1, 0.08)).clamp(max=255)
            views[1, index, 0] = placed[window]
        return views[0], views[1]

    def _record(self, draw: Draw) -> tuple[np.ndarray, np.ndarray]:
        index = draw.count(0, self.eyes - 1)
        if index not in self._pool:
            section = random_section(Draw([self.seed, index]), self.shape, self.pixel_mm)
            self._pool[index] = np.stack([np.minimum(section.image * LEVELS + 0.5, 255), section.label]).astype(
                np.uint8
            )
        stored, label = self._pool[index][..., :: 1 if draw.chance(0.5) else -1]
        image = random_device(draw).record(stored.astype(np.float32) / LEVELS, self.pixel_mm, draw)
        return _with_borders(image, label, draw)


def _with_borders(image: np.ndarray, label: np.ndarray, draw: Draw) -> tuple[np.ndarray, np.ndarray]:
    """The flat borders that registration and cropping leave. They may come close to the retina, or cut into it."""
    label, rows = label.copy(), np.arange(len(image))[:, None]
    fill, slant = float(draw.chance(0.5)), np.linspace(-1, 1, image.shape[1]) * draw.rng.normal(0, 6)
    retina = np.flatnonzero((label < VITREOUS).any(axis=1))
    if draw.chance(0.25) and len(retina):
        above = rows < retina[0] - draw.between(-6, 30) + slant
        image[above], label[above] = fill, VITREOUS
    if draw.chance(0.3) and len(retina):
        below = rows > retina[-1] + draw.between(2, 35) + slant
        image[below], label[below] = fill, CHOROID
    if draw.chance(0.06):
        edge = draw.between(0, 30) + draw.rng.normal(0, 0.1) * (rows - len(image) / 2)
        line = np.abs(np.arange(image.shape[1]) - edge) < draw.between(0.5, 1.5)
        image[line[:, :: 1 if draw.chance(0.5) else -1]] = 1
    if draw.chance(0.12):
        side = slice(draw.count(1, 45)) if draw.chance(0.5) else slice(-draw.count(1, 45), None)
        image[:, side], label[:, side] = fill, VITREOUS
    return image, label
