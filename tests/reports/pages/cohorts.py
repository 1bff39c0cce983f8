"""Prediction pages of scans whose figures are known in closed form."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from monai_ext.anatomy.surfaces import Surfaces
from monai_ext.classes import Classes
from monai_ext.measure.eyes import Eye
from monai_ext.reports.predictions.page import save_pictures
from monai_ext.reports.predictions.records import record_of
from monai_ext.volume import FileGrid, Spacing, Volume
from tests.reports.results import MODEL, measured

MARKUP = "<img src=x onerror=alert(1)>"
CLASSES = Classes(("background", "IRF", "SRF", "PED", f"</script>{MARKUP}"), range(5))
SHAPE = (120, 200, 13)
"""Of 6 x 2 x 6.5 mm. A voxel is 0.25 nL."""
SIDES = {"laterality": "OD", "first_bscan": "inferior"}


def block(bscan=2, value=1):
    """250 nL, 500 um high, 2 mm to the right of the centre. B-scan 2 lies 2 mm before the central one."""
    mask = np.zeros(SHAPE, np.uint8)
    mask[90:110, 50:100, bscan] = value
    return mask


def predicted(name, mask, *, eye=SIDES, thickness=80, fields=None, **of_volume):
    """A black scan. Its retina starts at row 40 and is `thickness` rows thick; right of the 3 mm circle, 10 more."""
    volume = Volume(np.zeros_like(mask), Spacing(0.05, 0.01, 0.5), Path(f"/scans/{name}.nii"), FileGrid(np.eye(4)))
    ilm = np.full((mask.shape[0], mask.shape[2]), 40, np.float32)
    bruch = ilm + thickness
    bruch[90:] += 10
    fovea = (59.5, mask.shape[2] // 2)
    surfaces = Surfaces(ilm, bruch)
    return measured(
        replace(volume, **of_volume), mask, CLASSES, Eye(fovea=fovea, **eye), surfaces=surfaces, **fields or {}
    )


def saved(folder, prediction, model=MODEL):
    """The record of a prediction, whose pictures are now in `folder`."""
    name = prediction.volume.path.stem
    save_pictures(prediction, folder, name)
    return record_of(prediction, model) | {"image": str(prediction.volume.path), "name": name, "mask": f"{name}_seg"}
