"""Real B-scans as a simulated device would show them."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
from monai.config import KeysCollection
from monai.transforms import MapTransform, Randomizable
from monai.utils import MAX_SEED

from monai_ext.simulation.devices import random_device
from monai_ext.simulation.draws import Draw
from monai_ext.transforms.view import FLOOR, PEAK


class RandDeviced(Randomizable, MapTransform):
    """Take each (1, H, W) uint8 view for an eye's reflectivity, and record it with a `random_device` of its own.

    On second views, it makes pairs that differ in blur, grey curve and noise, as two devices do. The noise floor and
    the brightest layer stay where the view has put them.

    Args:
        pixel_mm: the working grid, (axial, lateral).
    """

    def __init__(self, keys: KeysCollection, *, pixel_mm: Sequence[float]) -> None:
        MapTransform.__init__(self, keys)
        self.pixel_mm = (pixel_mm[0], pixel_mm[1])

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        result = dict(data)
        for key in self.key_iterator(result):
            draw = Draw(int(self.R.randint(MAX_SEED, dtype=np.uint32)))
            reflectivity = np.maximum(data[key][0].astype(np.float32) / 255 - FLOOR, 0) / (PEAK - FLOOR)
            device = random_device(draw)
            signal = device.record(reflectivity, self.pixel_mm, draw) - device.floor
            brightest = device.gain * (1 - device.lost) ** device.gamma
            grey = np.clip(FLOOR + (PEAK - FLOOR) * signal / brightest, 0, 1)
            result[key] = np.rint(255 * grey[None]).astype(np.uint8)
        return result
