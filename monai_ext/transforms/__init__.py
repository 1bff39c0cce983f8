"""The network's view of a scan, the pair generators and the augmentations."""

from monai_ext.transforms.colour import RandColourJitterd
from monai_ext.transforms.crop import RandBandCropd
from monai_ext.transforms.cysts import RandCystsd
from monai_ext.transforms.histogram import RandHistogramMatchd
from monai_ext.transforms.pairs import RandAugmentPaird, RandCombinedPaird, RandSlicePaird
from monai_ext.transforms.shading import RandShadingd
from monai_ext.transforms.texture import RandTextured
from monai_ext.transforms.view import RetinaView
from monai_ext.transforms.warp import RandWarpd

__all__ = [
    "RandAugmentPaird",
    "RandBandCropd",
    "RandColourJitterd",
    "RandCombinedPaird",
    "RandCystsd",
    "RandHistogramMatchd",
    "RandShadingd",
    "RandSlicePaird",
    "RandTextured",
    "RandWarpd",
    "RetinaView",
]
