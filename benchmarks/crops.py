"""Parts of segmented scans, as if only they had been scanned."""

from dataclasses import replace

from monai_ext.anatomy.surfaces import Surfaces
from monai_ext.engines import Prediction
from monai_ext.measure.eyes import Eye
from monai_ext.measure.measurements import Measurements


def cropped(prediction: Prediction, ascans: slice, bscans: slice) -> Prediction:
    """`bscans` may have a step. The volume must fill its picture."""
    volume, surfaces = prediction.volume, prediction.surfaces
    assert surfaces
    assert volume.spacing.bscan
    part = replace(
        volume,
        voxels=volume.voxels[ascans, :, bscans],
        spacing=volume.spacing._replace(bscan=volume.spacing.bscan * (bscans.step or 1)),
        positions=None if volume.positions is None else volume.positions[bscans],
        window=(slice(None), volume.window[1]),
        measured=None if volume.measured is None else volume.measured[ascans, bscans],
    )
    surfaces = Surfaces(surfaces.ilm[ascans, bscans], surfaces.bruch[ascans, bscans])
    return Prediction(part, prediction.classes, prediction.mask[ascans, :, bscans], surfaces)


def measure(prediction: Prediction, fovea: tuple[float, float] | None = None) -> Measurements:
    return Measurements(prediction.volume, prediction.mask, prediction.classes, Eye(fovea), prediction.surfaces)
