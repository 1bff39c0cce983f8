"""Writing a mask on the grid of its scan."""

from pathlib import Path

import numpy as np

from monai_ext.files import atomic_path
from monai_ext.io import nifti
from monai_ext.io.orientation import to_file_order
from monai_ext.volume import Volume


def write_mask(mask: np.ndarray, volume: Volume, path: Path) -> None:
    with atomic_path(Path(path)) as scratch:
        nifti.write(to_file_order(mask, volume.grid), volume.grid, scratch)
