"""How unlike its training scans a network finds a scan. Batch norm has kept the statistics of those."""

import torch
from monai.networks.blocks import Convolution
from torch import nn

from monai_ext.networks.unet import UNet

LEVELS = 2
"""The encoder's first levels answer to texture and contrast. Deeper ones answer to disease, which is no fault."""


@torch.no_grad()
def novelty(network: nn.Module, images: torch.Tensor) -> float | None:
    """The distance between the features of (N, 1, H, W) bands and those of training; None without batch norm.

    Each channel is taken as normal, in units of its training spread. The result is the root mean square of the
    channels' Wasserstein distances sqrt(mean^2 + (spread - 1)^2), so 0 is just like training.
    """
    if not isinstance(network, UNet):
        return None
    squares = []
    features = images.to(next(network.parameters()).device)
    blocks = [block for level in list(network.encoder)[:LEVELS] for block in level.children()]
    for block in blocks:
        if isinstance(block, Convolution):
            norm = block.get_submodule("adn.N")
            if not isinstance(norm, nn.BatchNorm2d) or norm.running_mean is None or norm.running_var is None:
                return None
            features = block.get_submodule("conv")(features)
            spread, mean = torch.std_mean(features, (0, 2, 3))
            unit = (norm.running_var + norm.eps).sqrt()
            squares.append(((mean - norm.running_mean) / unit) ** 2 + (spread / unit - 1) ** 2)
            features = block.get_submodule("adn")(features)
    return float(torch.cat(squares).mean().sqrt())
