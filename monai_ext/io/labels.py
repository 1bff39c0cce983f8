"""Reading a label onto the grid of its scan."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import permutations
from pathlib import Path

import numpy as np

from monai_ext.io.bad_files import BadFile, format_shape, reading
from monai_ext.io.formats import format_suffix, load, pictures
from monai_ext.io.formats.image import FileImage
from monai_ext.io.formats.itk import shown_affine
from monai_ext.io.mask_folders import match_masks
from monai_ext.io.orientation import to_file_order, to_volume_order
from monai_ext.volume import Volume

UNGRADED = -1
"""The label value of B-scans for which a folder of masks has no file."""

_SAME_SPACING = 0.01
_SAME_PLACE_VOXELS = 0.25


def read_label(path: Path, volume: Volume) -> np.ndarray:
    """Return the integer label values in a file or a folder of masks, as (A-scan, depth, B-scan) of `volume`.

    Raises:
        UserError: if the label cannot be read, holds fractions, or lies on another grid.
    """
    path = Path(path)
    with reading(path):
        if path.is_dir():
            return _read_folder(path, volume)
        image = load(path, label=True)
        image = replace(image, array=_integers(image.array))
        if format_suffix(path) in pictures.SUFFIXES:
            return _from_pictures(image.array, volume)
        return _by_place(image, volume) if _is_placed(image) else _by_shape(image, volume)


def _integers(array: np.ndarray) -> np.ndarray:
    if array.dtype.kind in "iu":
        return array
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
    raise BadFile("holds NaN or fractions, not label values. Resample labels with nearest neighbours only.")


def _read_folder(folder: Path, volume: Volume) -> np.ndarray:
    count = volume.voxels.shape[2]
    masks = match_masks(folder, volume.grid.names, count)
    values = _integers(pictures.stack(list(masks.values()), label=True))
    if len(masks) < count:
        graded = values
        values = np.full((*graded.shape[:2], count), UNGRADED, np.promote_types(graded.dtype, np.int8), order="F")
        values[:, :, list(masks)] = graded
    return _from_pictures(values, volume)


def _from_pictures(array: np.ndarray, volume: Volume) -> np.ndarray:
    """Pictures have no geometry. They lie like the scan's own pictures, or else with depth down the rows."""
    return _first_fit(array, volume, [volume.grid.axes] * (volume.grid.axes[2] == 2) + [(0, 1, 2)])


def _first_fit(array: np.ndarray, volume: Volume, candidates: Sequence[Sequence[int]]) -> np.ndarray:
    for first, second, third in candidates:
        if (array.shape[first], array.shape[second], array.shape[third]) == volume.voxels.shape:
            return to_volume_order(array, replace(volume.grid, axes=(first, second, third)))
    theirs = format_shape(to_file_order(volume.voxels, replace(volume.grid, order=None)).shape)
    raise _differs(volume, f"it has {format_shape(array.shape)} voxels, the scan {theirs}")


def _is_placed(image: FileImage) -> bool:
    """Whether the header says more than a spacing: an origin, or axes other than the default of nibabel or ITK."""
    if image.grid is None:
        return False
    signs = np.sign(image.grid.affine[:3])
    return not any(np.array_equal(signs, np.diag([sign, sign, 1, 1])[:3]) for sign in (1, -1))


def _by_shape(image: FileImage, volume: Volume) -> np.ndarray:
    usual: list[tuple[int, ...]] = [volume.grid.axes, (0, 1, 2)]
    if all(step is None or np.isclose(step, 1) for step in image.zooms):
        return _first_fit(image.array, volume, usual)
    # The label may repeat the scan's true spacing, or what a viewer made of the scan's header.
    shown = np.linalg.norm(shown_affine(volume.grid)[:3, :3], axis=0)[list(volume.grid.axes)]
    fitting = [
        axes
        for axes in [*usual, *permutations(range(3))]
        if any(_same_spacing([image.zooms[axis] for axis in axes], steps) for steps in (volume.spacing, tuple(shown)))
    ]
    if not fitting:
        own, theirs = (",".join(f"{step:.4g}" for step in steps if step) for steps in (image.zooms, volume.spacing))
        raise _differs(volume, f"its spacing is {own} mm, the scan's {theirs} mm")
    return _first_fit(image.array, volume, fitting)


def _same_spacing(own: list[float | None], theirs: tuple[float | None, ...]) -> bool:
    pairs = list(zip(own, theirs, strict=True))
    # A 2D header says nothing about the third axis.
    pairs = pairs[:2] if own[2] == 1 else pairs
    return all(not a or not b or np.isclose(a, b, rtol=_SAME_SPACING, atol=0) for a, b in pairs)


def _by_place(image: FileImage, volume: Volume) -> np.ndarray:
    """Accept the scan's own voxels in space, also if a tool has stored the axes in another order or direction."""
    assert image.grid is not None
    shape = np.array(image.array.shape)
    label, scan = shown_affine(image.grid), shown_affine(volume.grid)
    for to_scan in (np.linalg.solve(scan, label), np.linalg.solve(volume.grid.affine, image.grid.affine)):
        turn = np.rint(to_scan[:3, :3])
        if not np.array_equal(turn @ turn.T, np.eye(3)):
            continue
        start = (turn < 0) @ (shape - 1)
        error = np.abs(to_scan[:3, 3] - start) + np.abs(to_scan[:3, :3] - turn) @ (shape - 1)
        if error.max() <= _SAME_PLACE_VOXELS:
            array = np.flip(image.array, tuple(np.flatnonzero(turn.sum(axis=0) < 0)))
            return _first_fit(array.transpose(np.abs(turn).argmax(axis=1)), volume, [volume.grid.axes])
    raise _differs(volume, "its origin, direction or spacing is another")


def _differs(volume: Volume, how: str) -> BadFile:
    return BadFile(f"its grid differs from that of {volume.path}: {how}. Save the label on the scan's grid.")
