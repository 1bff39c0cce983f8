"""The flips, shifts and zooms of P_augm, and a shear."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from monai.config import KeysCollection
from monai.transforms import MapTransform, Randomizable
from torch.nn import functional

from monai_ext.classes import IGNORE
from monai_ext.transforms.base import as_batch, on_device_of
from monai_ext.transforms.view import FLOOR


class RandWarpd(Randomizable, MapTransform):
    """Flip, shift, zoom and shear B-scans, each by its own draw, in one resampling.

    Each key holds one (1, H, W) image or an (N, 1, H, W) batch.

    Args:
        labels: the key of the class indices that move with an image, by the image's key.
        flip: the probability of a horizontal flip.
        shift: each way, the shift is drawn from U(-shift, shift) times the size.
        zoom: the magnification is drawn from U(*zoom).
        stretch: depth is magnified by a further exp(U(-stretch, stretch)).
        shear: columns slide in depth by U(-shear, shear) rows a column, as in a tilted scan.
        mirror: what comes in from outside mirrors the image and its label, rather than being empty and ungraded.
    """

    def __init__(
        self,
        keys: KeysCollection,
        *,
        labels: Mapping[str, str] | None = None,
        flip: float = 0.5,
        shift: float = 0.25,
        zoom: Sequence[float] = (1.0, 1.5),
        stretch: float = 0.0,
        shear: float = 0.0,
        mirror: bool = False,
        allow_missing_keys: bool = False,
    ) -> None:
        MapTransform.__init__(self, keys, allow_missing_keys)
        self.labels: Mapping[Any, str] = labels or {}
        self.flip, self.shift, self.zoom, self.stretch, self.shear = flip, shift, zoom, stretch, shear
        self.padding = "reflection" if mirror else "zeros"

    def draw(self, count: int, aspect: float) -> np.ndarray:
        """(count, 2, 3) maps from output to input coordinates, both from -1 to 1. `aspect` is W / H."""
        zoom = self.R.uniform(self.zoom[0], self.zoom[1], count)
        maps = np.zeros((count, 2, 3))
        maps[:, 0, 0] = np.where(self.R.random(count) < self.flip, -1, 1) / zoom
        maps[:, 1, 1] = np.exp(self.R.uniform(-self.stretch, self.stretch, count)) / zoom
        maps[:, 1, 0] = self.R.uniform(-self.shear, self.shear, count) * aspect / zoom
        maps[:, :, 2] = self.R.uniform(-2 * self.shift, 2 * self.shift, (count, 2))
        return maps

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        result = dict(data)
        for key in self.key_iterator(result):
            images = as_batch(data[key])
            grid = affine_grid(
                on_device_of(images, self.draw(len(images), images.shape[3] / images.shape[2])), *images.shape[2:]
            )
            result[key] = self._sample(images, grid, "bilinear", FLOOR).reshape(data[key].shape)
            if (label_key := self.labels.get(key)) in data:
                labels = as_batch(data[label_key])
                moved = self._sample(labels.float(), grid, "nearest", IGNORE)
                result[label_key] = moved.to(labels.dtype).reshape(data[label_key].shape)
        return result

    def _sample(self, images: torch.Tensor, grid: torch.Tensor, mode: str, fill: float) -> torch.Tensor:
        return functional.grid_sample(images - fill, grid, mode, self.padding, align_corners=False).add_(fill)


def affine_grid(maps: torch.Tensor, height: int, width: int) -> torch.Tensor:
    """What PyTorch's `affine_grid` gives, as two broadcast sums rather than a matrix product a pixel."""
    x, y = ((torch.arange(n, device=maps.device) * 2 + 1) / n - 1 for n in (width, height))
    maps = maps[:, :, :, None, None]
    return ((maps[:, :, 0] * x + maps[:, :, 2]) + maps[:, :, 1] * y[:, None]).permute(0, 2, 3, 1)
