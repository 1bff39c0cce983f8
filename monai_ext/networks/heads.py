"""The projection heads C_pool and C_ch, and SimSiam's predictor."""

from collections.abc import Sequence
from math import prod

from torch import nn


class MLP(nn.Sequential):
    """Two layers with GroupNorm and ReLU after the first. With its defaults, it is SimSiam's predictor Q."""

    def __init__(self, in_features: int = 128, features: int = 128) -> None:
        super().__init__(
            nn.Linear(in_features, features), nn.GroupNorm(4, features), nn.ReLU(), nn.Linear(features, features)
        )


class PoolHead(nn.Sequential):
    """C_pool: the mean of each bottleneck channel, then an MLP. (N, channels, h, w) to (N, features)."""

    def __init__(self, *, channels: int, features: int = 128) -> None:
        super().__init__(nn.AdaptiveAvgPool2d(1), nn.Flatten(), MLP(channels, features))


class ChannelHead(nn.Sequential):
    """C_ch: a 1 x 1 convolution to one channel, then an MLP, so the layout survives and `size` (h, w) is fixed."""

    def __init__(self, *, channels: int, size: Sequence[int], features: int = 128) -> None:
        super().__init__(nn.Conv2d(channels, 1, 1), nn.Flatten(), MLP(prod(size), features))
