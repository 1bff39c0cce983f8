"""Giving B-scans the grey levels of another device."""

from collections.abc import Hashable, Mapping
from typing import Any

import torch
from monai.config import KeysCollection

from monai_ext.transforms.base import RandAppearanced, as_batch, on_device_of

LEVELS = 256


def match_histograms(images: torch.Tensor, references: torch.Tensor) -> torch.Tensor:
    """Map each image's grey level x to G^-1(F(x)), F and G being the distributions of it and of its reference."""
    levels, counts = _histograms(images)
    middle_of_level = counts.cumsum(1) - counts / 2
    table = torch.searchsorted(_histograms(references)[1].cumsum(1), middle_of_level).clamp(max=LEVELS - 1)
    return (table / (LEVELS - 1)).gather(1, levels).view_as(images)


def _histograms(images: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    levels = (images.flatten(1).clamp(0, 1) * (LEVELS - 1)).round().long()
    counts = images.new_zeros(len(images), LEVELS).scatter_add_(1, levels, images.new_ones(1).expand(levels.shape))
    return levels, counts / levels.shape[1]


class RandHistogramMatchd(RandAppearanced):
    """Match each image's histogram to that of a random image under `reference_key`; without that key, do nothing."""

    def __init__(
        self, keys: KeysCollection, *, reference_key: str, prob: float = 0.5, allow_missing_keys: bool = False
    ) -> None:
        super().__init__(keys, prob=prob, allow_missing_keys=allow_missing_keys)
        self.reference_key = reference_key

    def change(self, images: torch.Tensor, data: Mapping[Hashable, Any]) -> torch.Tensor:
        if self.reference_key not in data:
            return images
        references = as_batch(data[self.reference_key])
        chosen = on_device_of(images, self.R.randint(len(references), size=len(images))).long()
        return match_histograms(images, references[chosen])
