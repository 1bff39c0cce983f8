"""Whether voxels can be OCT intensities at all. What they show is for `anatomy.survey` to judge."""

import numpy as np

from monai_ext.io.bad_files import BadFile

_MASK_VALUES = 10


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
