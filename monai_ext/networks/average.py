"""A running average of a network's weights."""

from copy import deepcopy

import torch
from torch import nn


class WeightAverage(nn.Module):
    """An exponential moving average of `network`. It is the teacher, and the model that is validated and kept.

    After step t the weights move towards the network's by max(1 - decay, 5 / (5 + t)), so that the random start is
    soon forgotten. With a decay of 0 they are the network's own.

    PyTorch's `AveragedModel` reads its step counter back at every update, which makes the process wait for a GPU.
    """

    def __init__(self, *, network: nn.Module, decay: float) -> None:
        super().__init__()
        self.network = deepcopy(network).requires_grad_(False).eval()
        self.decay = decay
        self._pairs: list[tuple[torch.Tensor, torch.Tensor]] = []

    def follow(self, network: nn.Module) -> None:
        """Name the network to average. Call it once both are on their device."""
        pairs = zip(self.network.state_dict().values(), network.state_dict().values(), strict=True)
        self._pairs = [(mean, live) for mean, live in pairs if mean.is_floating_point()]

    def update(self, step: int) -> None:
        means, live = zip(*self._pairs, strict=True)
        torch._foreach_lerp_(list(means), list(live), max(1 - self.decay, 5 / (5 + step)))

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return self.network(images)
