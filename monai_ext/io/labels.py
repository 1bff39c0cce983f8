"""Reading a label onto the grid of its scan."""

from pathlib import Path

import numpy as np

from monai_ext.io.formats import load, naming
from monai_ext.io.stored import BadFile
from monai_ext.volume import Volume

UNGRADED = -1
"""The label value of B-scans for which a folder of masks has no file."""


def read_label(path: Path, volume: Volume) -> np.ndarray:
    with naming(path):
        array = load(Path(path)).array
        if array.shape != volume.voxels.shape:
            raise BadFile(f"its grid differs from that of {volume.path}.")
    return array if array.dtype.kind in "iu" else array.astype(np.int32)
