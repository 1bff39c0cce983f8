"""Changing the tone curve and the illumination of B-scans."""

from collections.abc import Hashable, Mapping
from typing import Any

import torch
from monai.config import KeysCollection
from torch.nn import functional

from monai_ext.transforms.base import RandAppearanced, on_device_of
from monai_ext.transforms.view import FLOOR, PEAK


class RandShadingd(RandAppearanced):
    """Apply a gamma to the signal above the noise and light it unevenly.

    With s = (x - FLOOR) / (PEAK - FLOOR), s becomes sign(s) |s|^g f, where log g is drawn from U(-gamma, gamma) and
    log f is a smooth field, interpolated between 3 x 5 draws from U(-field, field).
    """

    def __init__(
        self,
        keys: KeysCollection,
        *,
        gamma: float = 0.5,
        field: float = 0.3,
        prob: float = 0.8,
        allow_missing_keys: bool = False,
    ) -> None:
        super().__init__(keys, prob=prob, allow_missing_keys=allow_missing_keys)
        self.gamma, self.field = gamma, field

    def change(self, images: torch.Tensor, data: Mapping[Hashable, Any]) -> torch.Tensor:
        signal = (images - FLOOR) / (PEAK - FLOOR)
        gamma = self.uniform(images, -self.gamma, self.gamma).exp()
        knots = on_device_of(images, self.R.uniform(-self.field, self.field, (len(images), 1, 3, 5)))
        log_field = functional.interpolate(knots, images.shape[2:], mode="bilinear", align_corners=True)
        size = (signal.abs().clamp_(min=1e-6).log_() * gamma + log_field).exp_()
        return FLOOR + (PEAK - FLOOR) * size.copysign(signal)
