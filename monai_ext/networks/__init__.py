"""The UNet, the projection heads and the network that joins them."""

from monai_ext.networks.average import WeightAverage
from monai_ext.networks.heads import MLP, ChannelHead, PoolHead
from monai_ext.networks.scouted import ScoutedUNet
from monai_ext.networks.segclr import SegCLRNet
from monai_ext.networks.unet import UNet

__all__ = ["MLP", "ChannelHead", "PoolHead", "ScoutedUNet", "SegCLRNet", "UNet", "WeightAverage"]
