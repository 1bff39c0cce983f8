"""The two surfaces and the thickness map as a NumPy file."""

from pathlib import Path

import numpy as np

from monai_ext.anatomy.surfaces import Surfaces
from monai_ext.files import atomic_path
from monai_ext.io.orientation import to_file_order
from monai_ext.volume import UM_PER_MM, Volume


def write_surfaces(surfaces: Surfaces, volume: Volume, path: Path) -> None:
    """Write `ilm`, `bruch` and `thickness_um`, each shaped like the mask's file without its `depth_axis`.

    A surface is an index along that axis, with fractions: 10.0 is the centre of voxel 10. NaN is unmeasured.
    """
    grid = volume.grid

    def as_in_file(values: np.ndarray) -> np.ndarray:
        return to_file_order(values[:, None], grid).squeeze(grid.axes[1]).astype(np.float32)

    def indices(depths: np.ndarray) -> np.ndarray:
        from_first_edge = volume.voxels.shape[1] - depths if grid.flipped[1] else depths
        return as_in_file(from_first_edge - 0.5)

    thickness = as_in_file((surfaces.bruch - surfaces.ilm) * volume.spacing.axial * UM_PER_MM)
    with atomic_path(path) as scratch:
        np.savez(
            scratch,
            ilm=indices(surfaces.ilm),
            bruch=indices(surfaces.bruch),
            thickness_um=thickness,
            depth_axis=grid.axes[1],
        )
