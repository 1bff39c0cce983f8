"""Changing the sharpness and the noise of B-scans, as devices and their averaging do."""

from collections.abc import Hashable, Mapping
from typing import Any

import torch
from monai.config import KeysCollection
from torch.nn import functional

from monai_ext.transforms.base import RandAppearanced


def blur(images: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    """Convolve with (w, 1 - 2 w, w) along depth and across; `weight` is (N, 2, 1, 1), and sharpens where negative."""
    padded = functional.pad(images, (1, 1, 1, 1), mode="replicate")
    rows = torch.lerp(padded[:, :, 1:-1], (padded[:, :, :-2] + padded[:, :, 2:]) / 2, 2 * weight[:, :1])
    return torch.lerp(rows[..., 1:-1], (rows[..., :-2] + rows[..., 2:]) / 2, 2 * weight[:, 1:])


class RandTextured(RandAppearanced):
    """Blur or sharpen by `blur` with weights from U(-sharpen, smooth), then add noise of deviation U(0, noise)."""

    def __init__(
        self,
        keys: KeysCollection,
        *,
        smooth: float = 0.3,
        sharpen: float = 0.15,
        noise: float = 0.05,
        prob: float = 0.8,
        allow_missing_keys: bool = False,
    ) -> None:
        super().__init__(keys, prob=prob, allow_missing_keys=allow_missing_keys)
        self.smooth, self.sharpen, self.noise = smooth, sharpen, noise

    def change(self, images: torch.Tensor, data: Mapping[Hashable, Any]) -> torch.Tensor:
        blurred = blur(images, self.uniform(images, -self.sharpen, self.smooth, channels=2))
        generator = torch.Generator(images.device).manual_seed(int(self.R.randint(2**31)))
        noise = torch.randn(images.shape, generator=generator, device=images.device)
        return blurred.addcmul_(noise, self.uniform(images, 0, self.noise))
