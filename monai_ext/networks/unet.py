"""A 2D UNet whose encoder can run alone."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from monai.networks.blocks import Convolution
from monai.networks.layers import get_norm_layer
from torch import nn
from torch.nn import functional

from monai_ext.errors import UserError


class UNet(nn.Module):
    """A 2D UNet with an exposed bottleneck. It takes images of any size.

    Each level halves the size with a strided convolution. The decoder adds skip connections rather than joining them,
    which takes about half the arithmetic.

    Args:
        out_channels: the number of classes, background included.
        channels: per level, from full size to the bottleneck.
        norm: a MONAI norm layer, such as "batch" or ("group", {"num_groups": 4}).
        dropout: the share of channels dropped in the two deepest levels.
    """

    def __init__(
        self,
        *,
        out_channels: int,
        in_channels: int = 1,
        channels: Sequence[int] = (16, 32, 64, 128, 256),
        norm: Any = ("group", {"num_groups": 4}),
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.channels = tuple(channels)

        try:
            for count in channels:
                get_norm_layer(norm, 2, count)
        except (TypeError, ValueError, AssertionError) as error:
            raise UserError(
                f"norm {norm!r} does not suit the channels {list(channels)} ({error}). "
                'Use batch, instance, or ["group", {"num_groups": 4}] with multiples of 4.'
            ) from error

        def block(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
            act = ("relu", {"inplace": True})
            return Convolution(2, inputs, outputs, stride, adn_ordering="NA", act=act, norm=norm, bias=False)

        self.encoder = nn.ModuleList([nn.Sequential(block(in_channels, channels[0]))])
        for level, (inputs, outputs) in enumerate(pairwise(channels), start=1):
            drop = nn.Dropout2d(dropout if level >= len(channels) - 2 else 0.0)
            self.encoder.append(nn.Sequential(block(inputs, outputs, 2), block(outputs, outputs), drop))
        rising = list(pairwise(reversed(channels)))
        self.narrow = nn.ModuleList(nn.Conv2d(deep, shallow, 1, bias=False) for deep, shallow in rising)
        self.decoder = nn.ModuleList(block(shallow, shallow) for _, shallow in rising)
        self.classify = nn.Conv2d(channels[0], out_channels, 1, bias=True)
        # Fluid is rare: starting near that prior spares the first steps the work of unlearning an even guess.
        with torch.no_grad():
            self.get_parameter("classify.bias")[0] += 3.0

    def bottleneck_size(self, size: Sequence[int]) -> tuple[int, int]:
        """The (rows, columns) of the bottleneck for an input of `size`."""
        stride = 2 ** (len(self.channels) - 1)
        return -(-size[0] // stride), -(-size[1] // stride)

    def encode(self, images: torch.Tensor) -> list[torch.Tensor]:
        """The features of every level for (N, 1, H, W) images; the last is the bottleneck."""
        features = []
        for level in self.encoder:
            images = level(images)
            features.append(images)
        return features

    def decode(self, features: list[torch.Tensor]) -> torch.Tensor:
        """The (N, class, H, W) logits for the result of `encode`."""
        rising = features[-1]
        for narrow, level, skip in zip(self.narrow, self.decoder, features[-2::-1], strict=True):
            doubled = functional.interpolate(narrow(rising), scale_factor=2.0)
            rising = level(skip + doubled[:, :, : skip.shape[2], : skip.shape[3]])
        return self.classify(rising)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return self.decode(self.encode(images))
