"""Cutting training views of one size from bands of any size."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
from monai.config import KeysCollection
from monai.transforms import MapTransform, Randomizable

from monai_ext.classes import IGNORE
from monai_ext.transforms.view import FLOOR


class RandBandCropd(Randomizable, MapTransform):
    """Cut the same window from (1, H, W) uint8 bands and their label. Bands may differ in height; their middles align.

    A band that is smaller than the window is padded with empty, ungraded pixels.

    Args:
        size: (rows, columns) of the window.
        fluid_prob: the probability that the window is laid around a random pixel of a random class in the label,
            rather than anywhere. If the data name a class as `focus`, it is laid around that one.
    """

    def __init__(
        self, keys: KeysCollection, *, size: Sequence[int], label_key: str = "label", fluid_prob: float = 0.0
    ) -> None:
        MapTransform.__init__(self, keys)
        self.size = np.array(size)
        self.label_key = label_key
        self.fluid_prob = fluid_prob

    def draw(self, shape: np.ndarray, label: np.ndarray | None, focus: int | None = None) -> np.ndarray:
        """The window's corner, measured from the middle of the band."""
        low, high = np.minimum(shape - self.size, 0), np.maximum(shape - self.size, 0)
        corner = self.R.randint(low, high + 1)
        if label is not None and (focus or self.R.random() < self.fluid_prob):
            fluid = np.flatnonzero(label == focus if focus else (label != 0) & (label != IGNORE))
            if len(fluid):
                classes = label.ravel()[fluid]
                pixel = divmod(self.R.choice(fluid[classes == self.R.choice(np.unique(classes))]), shape[1])
                corner = np.clip(pixel - self.R.randint(self.size // 4, self.size - self.size // 4), low, high)
        return corner - shape // 2

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        result = dict(data)
        corner = self.draw(np.array(data[self.keys[0]].shape[1:]), data.get(self.label_key), data.get("focus"))
        for key in self.key_iterator(result):
            result[key] = self._cut(data[key], corner, round(255 * FLOOR))
        if self.label_key in data:
            result[self.label_key] = self._cut(data[self.label_key], corner, IGNORE)
        return result

    def _cut(self, band: np.ndarray, corner: np.ndarray, fill: int) -> np.ndarray:
        window = np.full((1, *self.size), fill, np.uint8)
        start = corner + np.array(band.shape[1:]) // 2
        first, stop, skip = np.maximum(start, 0), np.maximum(start + self.size, 0), np.maximum(-start, 0)
        part = band[:, first[0] : stop[0], first[1] : stop[1]]
        window[:, skip[0] : skip[0] + part.shape[1], skip[1] : skip[1] + part.shape[2]] = part
        return window
