"""Whether voxels look like OCT intensities. A model gives figures for any picture, so the reader has to tell."""

import numpy as np

from monai_ext.io.bad_files import BadFile
from monai_ext.io.orientation import lacks_layers, layering, thumbnails

_MASK_VALUES = 10
# Where the median lies between dark and bright: typically 0.06 in a real scan, and at most 0.41.
_BRIGHT_BACKGROUND = 0.7
_LAYERED = 2.0


def check_intensities(voxels: np.ndarray) -> None:
    """Refuse a blank file, and a mask that was given as a scan."""
    values: set[float] = set()
    for bscan in voxels.T:
        # In a scan, one row settles it.
        for part in (bscan[len(bscan) // 2], bscan):
            values.update(np.unique(part).tolist())
            if len(values) > _MASK_VALUES:
                return
    cause = "is blank" if len(values) == 1 else f"holds only {len(values)} values, like a mask"
    raise BadFile(f"{cause}. Give the OCT scan, and keep masks out of the inputs.")


def doubts(voxels: np.ndarray, *, pictures: bool) -> tuple[str, ...]:
    """Notes on exports that are made for the eye. They are no errors, since an unusual scan can look the same."""
    notes = []
    dark, median, bright = np.percentile(thumbnails(voxels, (64, 128)), [2, 50, 98])
    if median - dark > _BRIGHT_BACKGROUND * (bright - dark):
        notes.append("The background is bright. If the retina is dark on white, results are wrong: invert the scan.")
    side = voxels.shape[1]
    if pictures and len(voxels) > 1.5 * side and lacks_layers(voxels[:side]) and layering(voxels[side:]) > _LAYERED:
        notes.append("The left part shows no layers. If it is a fundus image, results are wrong: crop it away.")
    return tuple(notes)
