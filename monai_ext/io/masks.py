"""Writing a mask on the grid of its scan."""

from pathlib import Path

import numpy as np

from monai_ext.errors import UserError
from monai_ext.files import atomic_path
from monai_ext.io.formats import format_suffix, itk, nifti
from monai_ext.io.orientation import to_file_order
from monai_ext.volume import Volume


def write_mask(mask: np.ndarray, volume: Volume, path: Path) -> None:
    """Write (A-scan, depth, B-scan) label values to .nii.gz, .nii or .nrrd, so that they overlay the scan's file.

    The mask gets that file's axis order and geometry, and nothing else from its header.
    """
    path, grid = Path(path), volume.grid
    if mask.shape != volume.voxels.shape or mask.dtype.kind not in "biu":
        raise ValueError(f"Expected integers of shape {volume.voxels.shape}, not {mask.dtype} of shape {mask.shape}.")
    suffix = format_suffix(path)
    if suffix not in (".nii.gz", ".nii", ".nrrd"):
        raise UserError(f"{path}: masks cannot be written in this format. End the name in .nii.gz, .nii or .nrrd.")
    if mask.dtype != np.uint8:
        low, high = int(mask.min()), int(mask.max())
        mask = mask.astype(np.min_scalar_type(high if low >= 0 else min(low, -high - 1)), copy=False)
    array = to_file_order(mask, grid)
    with atomic_path(path) as scratch:
        if suffix == ".nrrd":
            itk.write(array, itk.shown_affine(grid), scratch)
        else:
            nifti.write(array, grid, scratch)
