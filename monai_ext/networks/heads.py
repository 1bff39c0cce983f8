"""The projection heads C_pool and C_ch, and SimSiam's predictor."""

from collections.abc import Sequence
from math import prod
from typing import Literal

from torch import nn

Norm = Literal["group", "batch"]


class MLP(nn.Sequential):
    """Two layers with a norm and ReLU after the first. With its defaults, it is SimSiam's predictor Q.

    Args:
        norm: "group", or "batch" for batch norm after both layers, as in SimCLR. All B-scans look much alike, and only
            the second takes away what they share: with the first, a short run may give them all one projection.
    """

    def __init__(self, in_features: int = 128, features: int = 128, norm: Norm = "group") -> None:
        first, second = nn.Linear(in_features, features), nn.Linear(features, features)
        if norm == "batch":
            super().__init__(first, nn.BatchNorm1d(features), nn.ReLU(), second, nn.BatchNorm1d(features, affine=False))
        else:
            super().__init__(first, nn.GroupNorm(4, features), nn.ReLU(), second)


class PoolHead(nn.Sequential):
    """C_pool: the mean of each bottleneck channel, then an MLP. (N, channels, h, w) to (N, features)."""

    def __init__(self, *, channels: int, features: int = 128, norm: Norm = "group") -> None:
        super().__init__(nn.AdaptiveAvgPool2d(1), nn.Flatten(), MLP(channels, features, norm))


class ChannelHead(nn.Sequential):
    """C_ch: a 1 x 1 convolution to one channel, then an MLP, so the layout survives and `size` (h, w) is fixed."""

    def __init__(self, *, channels: int, size: Sequence[int], features: int = 128, norm: Norm = "group") -> None:
        super().__init__(nn.Conv2d(channels, 1, 1), nn.Flatten(), MLP(prod(size), features, norm))
