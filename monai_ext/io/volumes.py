"""Reading a scan: its geometry is settled here, once."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from monai_ext.io import pictures
from monai_ext.io.content import check_intensities, doubts
from monai_ext.io.formats import format_suffix, load, naming
from monai_ext.io.itk import LPS_TO_RAS
from monai_ext.io.orientation import find_axes, is_upside_down, lacks_layers, to_volume_order
from monai_ext.io.spacing import settle_spacing
from monai_ext.io.stored import BadFile, Stored
from monai_ext.volume import FileGrid, Volume

logger = logging.getLogger(__name__)

# Converters keep the largest float32, with which Heidelberg marks invalid pixels.
_INVALID = 1e30


def read_volume(path: Path, spacing: Sequence[float] | None = None) -> Volume:
    """Read a scan in any supported format, as (A-scan, depth, B-scan) with the vitreous at depth 0.

    Args:
        path: a file, a folder of B-scans, or `FILE.e2e/seriesN`.
        spacing: (lateral, axial[, B-scan]) in mm. It fills in what the header lacks or cannot mean. A plausible header
            wins over it, with a warning and a note. Without a B-scan distance from either, there is no fluid volume.

    Raises:
        UserError: for every file that cannot be read, or whose spacing is unknown.
    """
    path = Path(path)
    with naming(path):
        stored = load(path)
        _check_voxels(stored.array)
        grid = _settle_grid(stored)
        voxels = to_volume_order(stored.array, grid)
        check_intensities(voxels)
        single, layout = voxels.shape[2] == 1, stored.layout
        is_picture = format_suffix(path) in pictures.SUFFIXES
        if single and is_picture and lacks_layers(voxels):
            raise BadFile("shows no retinal layers; it may be a fundus photograph or a localizer. Give OCT B-scans.")
        pattern = "line" if single and layout.pattern == "raster" else layout.pattern
        zooms = tuple(stored.zooms[axis] for axis in grid.axes)
        settled, notes = settle_spacing(zooms, spacing, voxels.shape, raster=pattern == "raster")
        doubted = doubts(voxels, pictures=is_picture or bool(stored.names))

    for note in doubted + notes * (spacing is not None):
        logger.warning("%s: %s", path, note)
    notes += doubted
    if stored.grid is None:
        steps = np.array([step or 1.0 for step in settled])[np.argsort(grid.axes)]
        grid = replace(grid, affine=LPS_TO_RAS @ np.diag([*steps, 1.0]))
    positions = None
    if layout.offsets is not None and layout.gap and settled.bscan:
        positions = (np.sort(layout.offsets) - layout.offsets.min()) * settled.bscan / layout.gap
    if grid.flipped[1]:
        notes += ("The retina is stored upside down, and was turned upright.",)
    if layout.turned:
        notes += ("The B-scans do not run from left to right, so the file's laterality is not used.",)
    laterality = None if layout.turned else stored.laterality
    return Volume(voxels, settled, path, grid, pattern, positions, laterality, stored.notes + notes, layout.first_bscan)


def _check_voxels(array: np.ndarray) -> None:
    if array.dtype.kind not in "uif":
        raise BadFile("its voxels are not real numbers. Save the OCT intensity as a grey image.")
    # The extremes are NaN if any voxel is, and need no array of flags.
    if array.dtype.kind == "f" and not -_INVALID < float(array.min()) <= float(array.max()) < _INVALID:
        raise BadFile("has NaN, infinite or invalid voxels. Set them to the background value, or export it again.")


def _settle_grid(stored: Stored) -> FileGrid:
    axes = find_axes(stored)
    flip = not stored.upright and is_upside_down(stored.array.transpose(axes))
    offsets = stored.layout.offsets
    return replace(
        stored.grid or FileGrid(np.eye(4)),
        axes=axes,
        flipped=(flip and stored.half_turned, flip, False),
        order=np.argsort(offsets, kind="stable") if offsets is not None and (np.diff(offsets) < 0).any() else None,
        names=stored.names,
    )
