"""The supervised and contrastive losses, the terms that apply them to a step, and their sum."""

from monai_ext.losses.by_class import ClassContrastTerm
from monai_ext.losses.contrastive import NTXentLoss, SimSiamLoss
from monai_ext.losses.dice import LogDiceLoss
from monai_ext.losses.joint import JointLoss, WeightedSum
from monai_ext.losses.terms import ContrastiveTerm, Needs, Results, SegmentationTerm, Term

__all__ = [
    "ClassContrastTerm",
    "ContrastiveTerm",
    "JointLoss",
    "LogDiceLoss",
    "NTXentLoss",
    "Needs",
    "Results",
    "SegmentationTerm",
    "SimSiamLoss",
    "Term",
    "WeightedSum",
]
