"""The colour distortion of P_augm."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import torch
from monai.config import KeysCollection

from monai_ext.transforms.base import RandAppearanced, on_device_of

LUMA = np.array([0.299, 0.587, 0.114]).reshape(1, 3, 1, 1)


def jitter_colour(
    images: torch.Tensor, brightness: torch.Tensor, gain: torch.Tensor, contrast: torch.Tensor
) -> torch.Tensor:
    """Copy grey x to RGB, set channel c to clip(brightness gain_c (mean + contrast_c (x - mean))), return the luma."""
    mean = images.mean((1, 2, 3), keepdim=True)
    rgb = (brightness * gain * (mean + contrast * (images - mean))).clamp_(0, 1)
    return (rgb * on_device_of(images, LUMA)).sum(1, keepdim=True)


class RandColourJitterd(RandAppearanced):
    """Distort grey images in RGB and turn them back to grey; see `jitter_colour`.

    The brightness is drawn from U(1 - brightness, 1 + brightness), and each channel's gain and contrast from
    U(1 - jitter, 1 + jitter). Hue and saturation would leave a grey image as it is, so the channels are jittered.
    """

    def __init__(
        self,
        keys: KeysCollection,
        *,
        brightness: float = 0.6,
        jitter: float = 0.2,
        prob: float = 1.0,
        allow_missing_keys: bool = False,
    ) -> None:
        super().__init__(keys, prob=prob, allow_missing_keys=allow_missing_keys)
        self.brightness = brightness
        self.jitter = jitter

    def change(self, images: torch.Tensor, data: Mapping[Hashable, Any]) -> torch.Tensor:
        brightness = self.uniform(images, 1 - self.brightness, 1 + self.brightness)
        gain, contrast = (self.uniform(images, 1 - self.jitter, 1 + self.jitter, channels=3) for _ in range(2))
        return jitter_colour(images, brightness, gain, contrast)
