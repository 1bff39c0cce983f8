"""The supervised, contrastive and joint losses."""

from monai_ext.losses.contrastive import NTXentLoss, SimSiamLoss
from monai_ext.losses.dice import LogDiceLoss
from monai_ext.losses.joint import JointLoss

__all__ = ["JointLoss", "LogDiceLoss", "NTXentLoss", "SimSiamLoss"]
