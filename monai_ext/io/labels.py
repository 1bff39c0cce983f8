"""Reading a label onto the grid of its scan."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from monai_ext.io.bad_files import BadFile, reading
from monai_ext.io.formats import format_suffix, meta_nrrd, nifti, pictures, series
from monai_ext.io.formats.segments import Segment, read_segments
from monai_ext.io.label_grids import from_image, from_pictures
from monai_ext.io.legend import Legend, cvat_colours, plain
from monai_ext.io.mask_folders import match_masks
from monai_ext.io.mask_pictures import MaskDecoder
from monai_ext.volume import Volume

UNGRADED = -1
"""The label value of B-scans for which a folder of masks has no file, and of voxels that are NaN."""

# What Slicer calls a segment that its user has not named.
_UNNAMED = re.compile(r"(segment|label|class)?[_ ]?\d*", re.IGNORECASE)


def read_label(path: Path, volume: Volume, legend: Legend | None = None) -> np.ndarray:
    """Return the integer label values in a file or a folder of masks, as (A-scan, depth, B-scan) of `volume`.

    Args:
        legend: the values of named segments and of colours. Without one, segments keep the values that they have.

    Raises:
        UserError: if the label cannot be read, holds fractions, or lies on another grid.
    """
    path, legend = Path(path), legend or Legend()
    with reading(path):
        suffix = format_suffix(path)
        if path.is_dir() or series.is_pattern(path):
            return _read_folder(path, volume, MaskDecoder(legend, cvat_colours(path)))
        if suffix in pictures.SUFFIXES:
            return from_pictures(_integers(pictures.read(path, MaskDecoder(legend, cvat_colours(path))).array), volume)
        segments: list[Segment] = []
        if suffix in meta_nrrd.SUFFIXES:
            image = meta_nrrd.read_channels(path)
            segments = read_segments(path) if meta_nrrd.is_nrrd(path) else []
        elif suffix in nifti.SUFFIXES:
            image = nifti.read_channels(path)
        elif header := nifti.sibling(path, ".hdr"):
            image = nifti.read_channels(header)
        else:
            path.stat()
            raise BadFile("is in no format that labels are read from. Save it as NIfTI, NRRD, MetaImage or PNG.")
        array = _paint(segments, image.array, legend) if segments else _integers(_one_channel(image.array))
        if segments and array.size == 1:
            # Slicer saves a segmentation without any paint as one voxel.
            return np.full(volume.voxels.shape, legend.background, array.dtype, order="F")
        return from_image(replace(image, array=array), volume, legend.background, segmentation=bool(segments))


def label_names(path: Path) -> list[str]:
    """The classes that a label names by itself: its segments, or those of CVAT's file beside it."""
    path = Path(path)
    with reading(path):
        if path.is_dir() or format_suffix(path) in pictures.SUFFIXES:
            names = list(cvat_colours(path).values())
        else:
            names = [segment.name for segment in read_segments(path)] if meta_nrrd.is_nrrd(path) else []
    return [name for name in names if not _UNNAMED.fullmatch(name) and plain(name) != "background"]


def _read_folder(folder: Path, volume: Volume, decode: MaskDecoder) -> np.ndarray:
    count = volume.voxels.shape[2]
    masks = match_masks(folder, volume.grid.names, count)
    values = _integers(pictures.stack(list(masks.values()), decode))
    if len(masks) < count:
        graded = values
        values = np.full((*graded.shape[:2], count), UNGRADED, np.promote_types(graded.dtype, np.int8), order="F")
        values[:, :, list(masks)] = graded
    return from_pictures(values, volume)


def _one_channel(array: np.ndarray) -> np.ndarray:
    if array.shape[-1] == 2 or (array[..., 1:3] != array[..., :1]).any():
        raise BadFile("has colours or several channels, which are not label values. Save one number for each voxel.")
    return array[..., 0]


def _integers(array: np.ndarray) -> np.ndarray:
    if array.dtype.kind in "iu":
        return array
    if array.dtype.kind != "f":
        raise BadFile("its voxels are not real numbers. Save whole numbers.")
    # The extremes are NaN if any voxel is.
    if np.isnan(array.max()):
        array = np.where(np.isnan(array), UNGRADED, array)
    low, high = float(array.min()), float(array.max())
    if -(2**31) <= low <= high < 2**31:
        values = np.empty_like(array, np.uint8 if low >= 0 and high < 256 else np.int32)
        # Scaled NIfTI integers come back a rounding error away from whole numbers.
        for plane, whole in zip(array.T, values.T, strict=True):
            whole[:] = np.rint(plane)
            if np.abs(plane - whole).max() > 1e-3:
                break
        else:
            return values
    raise BadFile("holds fractions, not label values. Resample labels with nearest neighbours only.")


def _paint(segments: Sequence[Segment], layers: np.ndarray, legend: Legend) -> np.ndarray:
    """One map of label values from (x, y, z, layer). Where segments overlap, "ignore" wins, and then the first."""
    highest = max(len(segments), *legend.names.values(), *(segment.value or 0 for segment in segments))
    values = np.full(layers.shape[:3], legend.background, np.min_scalar_type(-highest - 1), order="F")
    last_first = list(enumerate(segments, start=1))[::-1]
    for number, segment in sorted(last_first, key=lambda item: plain(item[1].name) == "ignore"):
        if (region := segment.region(layers)).any():
            own = segment.value if layers.shape[-1] == 1 and segment.value is not None else number
            values[region] = _segment_value(segment, own, segments, legend)
    return values


def _segment_value(segment: Segment, own: int, segments: Sequence[Segment], legend: Legend) -> int:
    if (value := legend.value_of(segment.name)) is not None:
        return value
    if plain(segment.name) == "ignore":
        return UNGRADED
    if len(segments) == 1 and legend.only_class is not None and _UNNAMED.fullmatch(segment.name):
        return legend.only_class
    # Numbers mean something only where nobody has named anything.
    if not legend.names or all(_UNNAMED.fullmatch(other.name) for other in segments):
        return own
    raise legend.unknown(segment.name)
