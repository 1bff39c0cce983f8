"""What the random B-scan transforms share: whole batches at once, with a draw of its own for each image."""

from abc import abstractmethod
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import torch
from monai.config import KeysCollection
from monai.transforms import MapTransform, Randomizable


def as_batch(images: torch.Tensor) -> torch.Tensor:
    """(N, C, H, W) from that or from one (C, H, W) image, as a plain tensor."""
    return torch.as_tensor(images).as_subclass(torch.Tensor).reshape(-1, *images.shape[-3:])


def on_device_of(images: torch.Tensor, values: np.ndarray) -> torch.Tensor:
    """Drawn numbers as float32 on the device of `images`, without waiting for that device."""
    return torch.as_tensor(values, dtype=torch.float32).to(images.device, non_blocking=True)


class RandAppearanced(Randomizable, MapTransform):
    """Base of the transforms that change grey levels, from 0 to 1, and leave labels valid.

    Each key holds one (1, H, W) image or an (N, 1, H, W) batch. Every image under every key is changed with
    probability `prob` and by its own draw, so two views of one B-scan come out differently.
    """

    def __init__(self, keys: KeysCollection, *, prob: float, allow_missing_keys: bool = False) -> None:
        MapTransform.__init__(self, keys, allow_missing_keys)
        self.prob = prob

    @abstractmethod
    def change(self, images: torch.Tensor, data: Mapping[Hashable, Any]) -> torch.Tensor:
        """Draw for each of the (N, 1, H, W) images and return them changed."""

    def uniform(self, images: torch.Tensor, low: float, high: float, channels: int = 1) -> torch.Tensor:
        """(N, channels, 1, 1) draws from U(low, high)."""
        return on_device_of(images, self.R.uniform(low, high, (len(images), channels, 1, 1)))

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        result = dict(data)
        for key in self.key_iterator(result):
            images = as_batch(data[key])
            chosen = np.flatnonzero(self.R.random(len(images)) < self.prob)
            if len(chosen):
                index = on_device_of(images, chosen).long()
                changed = self.change(images[index], data).clamp(0, 1)
                result[key] = images.index_copy(0, index, changed).reshape(data[key].shape)
        return result
