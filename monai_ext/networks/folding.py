"""Folding batch norm into the convolution before it, which spares a pass over every feature map."""

from copy import deepcopy

from monai.networks.blocks import Convolution
from torch import nn
from torch.nn.utils import fuse_conv_bn_eval


def fold_batch_norm(network: nn.Module) -> nn.Module:
    """A copy of a network for inference alone, in which MONAI's convolution blocks have lost their batch norm."""
    folded = deepcopy(network).eval()
    for block in list(folded.modules()):
        if isinstance(block, Convolution) and isinstance(block.conv, nn.Conv2d) and hasattr(block, "adn"):
            after = block.get_submodule("adn")
            name, first = next(after.named_children(), ("", None))
            if isinstance(first, nn.BatchNorm2d) and first.track_running_stats:
                block.conv = fuse_conv_bn_eval(block.conv, first)
                delattr(after, name)
    return folded
