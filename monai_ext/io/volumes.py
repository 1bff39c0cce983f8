"""Reading a scan: its geometry is settled here, once."""

import logging
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from monai_ext.given_spacing import GivenSpacing
from monai_ext.io.bad_files import BadFile, reading
from monai_ext.io.content import check_intensities
from monai_ext.io.formats import load
from monai_ext.io.formats.grey import to_grey
from monai_ext.io.formats.image import FileImage
from monai_ext.io.formats.itk import LPS_TO_RAS
from monai_ext.io.formats.layout import Layout
from monai_ext.io.orientation import find_axes, to_volume_order
from monai_ext.io.spacing import settle_spacing
from monai_ext.volume import FileGrid, Volume

logger = logging.getLogger(__name__)

# Converters keep the largest float32, with which Heidelberg marks invalid pixels.
_INVALID = 1e30
# Most formats cannot state a pattern, but exports are often named after theirs.
_STAR = re.compile(r"(?<![a-z])(radial|star.?scan)", re.IGNORECASE)


def read_volume(path: Path, spacing: GivenSpacing | None = None) -> Volume:
    """Read a scan in any supported format, as (A-scan, depth, B-scan).

    Its picture is as the file stores it, unless the format says that it is turned. `anatomy.survey` puts it right.

    Args:
        path: a file, a folder of B-scans, or one of the further names in `scan_paths`.
        spacing: (lateral, axial[, B-scan]) in mm. It fills in what the header lacks or cannot mean. A plausible header
            wins over it, with a warning and a note. Without a B-scan distance from either, there is no fluid volume.
            The word "field" after the numbers makes them the size of the field, and "override" lets them win.

    Raises:
        UserError: for every file that cannot be read, or whose spacing is unknown.
    """
    path = Path(path)
    with reading(path):
        image = load(path)
        if image.layout.pattern == "raster" and image.layout.offsets is None and _STAR.search(path.name):
            note = "Its name says that the B-scans form a star, so there is no volume."
            image = replace(image, layout=Layout("radial"), notes=(*image.notes, note))
        return _settle(image, path, spacing)


def volume_from_array(array: Any, spacing: GivenSpacing | None) -> Volume:
    """A scan that is in memory, with the checks of `read_volume`. Its `path` is just the word "array".

    Args:
        array: one B-scan as (depth, A-scan), or a volume as (B-scan, depth, A-scan) or (A-scan, depth, B-scan). It is
            neither copied nor changed. `to_file_order` puts a mask into its axis order; a single B-scan's mask then
            has a first axis of length 1.
        spacing: (lateral, axial[, B-scan]) in mm, whatever the order of the axes.
    """
    with reading("the array"):
        array = np.asarray(array)
        if array.ndim == 3 and array.shape[2] in (3, 4) and np.array_equal(array[..., 0], array[..., 1]):
            array = to_grey(array)
        if array.ndim not in (2, 3) or not array.size:
            raise BadFile(f"its shape is {array.shape}. Give one B-scan (two axes) or one volume (three).")
        image = FileImage(array[None] if array.ndim == 2 else array, bscans_last=False)
        return _settle(image, Path("array"), spacing)


def _settle(image: FileImage, path: Path, spacing: GivenSpacing | None) -> Volume:
    _check_voxels(image.array)
    grid = _settle_grid(image)
    voxels = to_volume_order(image.array, grid)
    check_intensities(voxels)
    single, layout = voxels.shape[2] == 1, image.layout

    pattern = "line" if single and layout.pattern == "raster" else layout.pattern
    zooms = tuple(image.zooms[axis] for axis in grid.axes)
    settled = settle_spacing(zooms, spacing, voxels.shape, raster=pattern == "raster")
    if settled.warning:
        logger.warning("%s: %s", path, settled.warning)
    notes = image.notes + settled.notes
    if image.grid is None:
        steps = np.array([step or 1.0 for step in settled.spacing])[np.argsort(grid.axes)]
        grid = replace(grid, affine=LPS_TO_RAS @ np.diag([*steps, 1.0]))
    positions = None
    if layout.offsets is not None and layout.gap and settled.spacing.bscan:
        positions = (np.sort(layout.offsets) - layout.offsets.min()) * settled.spacing.bscan / layout.gap
    if layout.turned:
        notes += ("The B-scans do not run from left to right, so the file's laterality is not used.",)
    return Volume(
        voxels,
        settled.spacing,
        path,
        grid,
        pattern=pattern,
        positions=positions,
        laterality=None if layout.turned else image.laterality,
        notes=notes,
        first_bscan=layout.first_bscan,
        upright=image.upright,
        turned=layout.turned,
        device=image.device,
        from_field=settled.from_field,
        findings=image.findings + settled.findings,
    )


def _check_voxels(array: np.ndarray) -> None:
    if array.dtype.kind not in "uif":
        raise BadFile("its voxels are not real numbers. Save the OCT intensity as a grey image.")
    # The extremes are NaN if any voxel is, and need no array of flags.
    if array.dtype.kind == "f" and not -_INVALID < float(array.min()) <= float(array.max()) < _INVALID:
        raise BadFile("has NaN, infinite or invalid voxels. Set them to the background value, or export it again.")


def _settle_grid(image: FileImage) -> FileGrid:
    axes = find_axes(image)
    offsets = image.layout.offsets
    return replace(
        image.grid or FileGrid(np.eye(4)),
        axes=axes,
        flipped=(image.flipped[0], image.flipped[1], False),
        order=np.argsort(offsets, kind="stable") if offsets is not None and (np.diff(offsets) < 0).any() else None,
        names=image.names,
    )
