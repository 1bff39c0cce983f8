"""A 2D UNet, as an encoder and a decoder."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from monai.networks.blocks import Convolution
from monai.networks.layers import get_norm_layer
from torch import nn
from torch.nn import functional

from monai_ext.errors import UserError

BACKGROUND_LOGIT = 3.0
"""Fluid is rare: starting near that prior spares the first steps the work of unlearning an even guess."""


def _block(inputs: int, outputs: int, norm: Any, stride: int = 1, kernel: int = 3, dilation: int = 1) -> nn.Module:
    relu = ("relu", {"inplace": True})
    return Convolution(
        2, inputs, outputs, stride, kernel, adn_ordering="NA", act=relu, norm=norm, dilation=dilation, bias=False
    )


class Encoder(nn.ModuleList):
    """From (N, C, H, W) images to the features of every level; the last is the bottleneck. See `UNet`."""

    def __init__(
        self, *, in_channels: int, channels: Sequence[int], norm: Any, dropout: float, patch: int, dilated: int = 0
    ) -> None:
        halvings = len(channels) - 1 - dilated
        first = [_block(in_channels, channels[0], norm, stride=patch, kernel=2 * patch + 1)]
        if patch > 1:
            first.append(_block(channels[0], channels[0], norm))
        super().__init__([nn.Sequential(*first)])
        for level, (inputs, outputs) in enumerate(pairwise(channels), start=1):
            drop = nn.Dropout2d(dropout if level >= len(channels) - 2 else 0.0)
            if level <= halvings:
                blocks = _block(inputs, outputs, norm, stride=2), _block(outputs, outputs, norm)
            else:
                gap = 2 ** (level - halvings)
                blocks = _block(inputs, outputs, norm, dilation=gap // 2), _block(outputs, outputs, norm, dilation=gap)
            self.append(nn.Sequential(*blocks, drop))
        self.out_channels = channels[-1]
        self.stride = patch * 2**halvings

    def out_size(self, size: Sequence[int]) -> tuple[int, int]:
        """The (rows, columns) of the bottleneck for an input of `size`."""
        return -(-size[0] // self.stride), -(-size[1] // self.stride)

    def forward(self, images: torch.Tensor) -> list[torch.Tensor]:
        features = []
        for level in self:
            images = level(images)
            features.append(images)
        return features


class Decoder(nn.Module):
    """From an `Encoder`'s features back to the size and the channels of its first level."""

    def __init__(self, *, channels: Sequence[int], norm: Any, dilated: int = 0) -> None:
        super().__init__()
        self.dilated = dilated
        rising = list(pairwise(reversed(channels)))
        self.narrow = nn.ModuleList(nn.Conv2d(deep, shallow, 1, bias=False) for deep, shallow in rising)
        self.levels = nn.ModuleList(_block(shallow, shallow, norm) for _, shallow in rising)

    def forward(self, features: list[torch.Tensor]) -> torch.Tensor:
        rising = features[-1]
        for index, (narrow, level) in enumerate(zip(self.narrow, self.levels)):  # noqa: B905 (TorchScript)
            skip = features[-2 - index]
            rising = narrow(rising)
            if index >= self.dilated:
                rising = functional.interpolate(rising, scale_factor=2.0)[:, :, : skip.shape[2], : skip.shape[3]]
            rising = level(skip + rising)
        return rising


class UNet(nn.Module):
    """A 2D UNet from (N, 1, H, W) images of any size to (N, class, H, W) logits.

    Each level halves the size with a strided convolution. The decoder adds skip connections rather than joining them,
    which takes about half the arithmetic.

    Args:
        out_channels: the number of classes, background included.
        channels: per level, from the first to the bottleneck.
        norm: a MONAI norm layer, such as "batch" or ("group", {"num_groups": 4}).
        dropout: the share of channels dropped in the two deepest levels.
        patch: the first level has one position for each `patch` x `patch` pixels, and gives logits for them all.
            Few channels at full size keep a processor waiting for memory, so 2 is much quicker than 1.
        dilated: this many of the deepest levels keep their size and spread their kernels instead. They see as far,
            and the bottleneck is a finer map.

    Example:
        >>> UNet(out_channels=3, channels=(8, 16))(torch.rand(2, 1, 30, 45)).shape
        torch.Size([2, 3, 30, 45])
    """

    def __init__(
        self,
        *,
        out_channels: int,
        in_channels: int = 1,
        channels: Sequence[int] = (16, 32, 64, 128, 256),
        norm: Any = ("group", {"num_groups": 4}),
        dropout: float = 0.0,
        patch: int = 1,
        dilated: int = 0,
    ) -> None:
        super().__init__()
        _check_norm(norm, channels)
        if not 0 <= dilated < len(channels):
            raise UserError(f"dilated is {dilated}, but the channels {list(channels)} allow 0 to {len(channels) - 1}.")
        self.patch = patch
        self.encoder = Encoder(
            in_channels=in_channels, channels=channels, norm=norm, dropout=dropout, patch=patch, dilated=dilated
        )
        self.decoder = Decoder(channels=channels, norm=norm, dilated=dilated)
        self.classify = nn.Conv2d(channels[0], out_channels * patch**2, 1, bias=True)
        with torch.no_grad():
            self.get_parameter("classify.bias")[: patch**2] += BACKGROUND_LOGIT
        self.register_load_state_dict_pre_hook(_rename_format_1)

    def bottleneck_size(self, size: Sequence[int]) -> tuple[int, int]:
        """The (rows, columns) of the bottleneck for an input of `size`."""
        return self.encoder.out_size(size)

    def encode(self, images: torch.Tensor) -> list[torch.Tensor]:
        """The features of every level; the last is the bottleneck."""
        return self.encoder(images)

    def decode(self, features: list[torch.Tensor]) -> torch.Tensor:
        """The logits for the result of `encode`, at the images' size rounded up to whole patches."""
        return self.to_logits(self.decoder(features))

    def to_logits(self, decoded: torch.Tensor) -> torch.Tensor:
        """The logits for the decoder's result."""
        logits = self.classify(decoded)
        if self.patch == 1:
            return logits
        if self.training:
            return functional.pixel_shuffle(logits.contiguous(), self.patch)
        # Without a backward pass, this order takes half the time.
        return functional.pixel_shuffle(logits, self.patch).contiguous()

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return self.decode(self.encode(images))[:, :, : images.shape[2], : images.shape[3]]


def _check_norm(norm: Any, channels: Sequence[int]) -> None:
    try:
        for count in channels:
            get_norm_layer(norm, 2, count)
    except (TypeError, ValueError, AssertionError) as error:
        raise UserError(
            f"norm {norm!r} does not suit the channels {list(channels)} ({error}). "
            'Use batch, instance, or ["group", {"num_groups": 4}] with multiples of 4.'
        ) from error


def current_name(name: str) -> str:
    """The name of a `UNet`'s tensor, also for weights of run folder format 1, whose decoder was no module."""
    part, _, rest = name.partition(".")
    if part == "narrow":
        return f"decoder.{name}"
    if part == "decoder" and rest[:1].isdigit():
        return f"decoder.levels.{rest}"
    return name


def _rename_format_1(_network: nn.Module, weights: dict[str, torch.Tensor], prefix: str, *_: Any) -> None:
    for name in [name for name in weights if name.startswith(prefix)]:
        weights[prefix + current_name(name.removeprefix(prefix))] = weights.pop(name)
