"""Putting a label on the grid of its scan: by its place in space where it has one, and else by its shape."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import permutations

import numpy as np

from monai_ext.io.bad_files import BadFile, format_shape
from monai_ext.io.formats.image import FileImage
from monai_ext.io.formats.itk import shown_affine
from monai_ext.io.orientation import to_volume_order
from monai_ext.volume import FileGrid, Volume

_SAME_SPACING = 0.01
_SAME_PLACE_VOXELS = 0.25


def from_pictures(array: np.ndarray, volume: Volume) -> np.ndarray:
    """Pictures have no geometry. They lie like the scan's own pictures, or else with depth down the rows."""
    if volume.grid.axes[2] == 2:
        return _first_fit(array, volume, [volume.grid.axes, (0, 1, 2)])
    return _first_fit(array, volume, [(0, 1, 2)])


def from_image(image: FileImage, volume: Volume, background: int, *, segmentation: bool) -> np.ndarray:
    """(A-scan, depth, B-scan) of `volume`. Only a `segmentation` is known to be empty beyond its B-scans."""
    assert image.grid is not None
    placed = _is_placed(image.grid)
    if placed or _has_space(image.grid):
        for to_scan in _maps_to_scan(image.grid, volume.grid, placed=placed):
            array = _by_place(image.array, to_scan, volume, background, segmentation=segmentation, cropped=placed)
            if array is not None:
                return to_volume_order(array, volume.grid)
    if placed:
        raise _differs(volume, "its size, origin, direction or spacing is another")
    if _has_space(image.grid) and _may_be_upside_down(image.grid, volume.grid):
        raise BadFile(
            f"its rows run against those of {volume.path}, and it has no origin that says how it lies on them. If it "
            "was drawn on a DICOM file, list that file as the scan; if not, give it the scan's header."
        )
    return _by_shape(image, volume)


def _is_placed(grid: FileGrid) -> bool:
    """Whether the header says more than a spacing: an origin, or axes other than the default of nibabel or ITK."""
    signs = np.sign(grid.affine[:3])
    return not any(np.array_equal(signs, np.diag([sign, sign, 1, 1])[:3]) for sign in (1, -1))


def _has_space(grid: FileGrid) -> bool:
    return grid.nifti is None or bool(grid.nifti["qform_code"] or grid.nifti["sform_code"])


def _may_be_upside_down(label: FileGrid, scan: FileGrid) -> bool:
    """Whether just the rows are reversed, as they are between a DICOM file and dcm2niix's copy of it."""
    if scan.nifti is not None and not _has_space(scan):
        # Where the DICOM file has no positions, the one trace of that is an offset in a field marked as unused.
        return bool(label.affine[0, 0] == -1 and scan.nifti["srow_y"][3] < 0)
    steps = np.linalg.solve(scan.affine, label.affine)[:3, :2]
    directions = steps / np.linalg.norm(steps, axis=0)
    return label.affine[0, 0] < 0 and np.allclose(directions, [[1, 0], [0, -1], [0, 0]], atol=0.01)


def _maps_to_scan(label: FileGrid, scan: FileGrid, *, placed: bool) -> list[np.ndarray]:
    """The ways in which the label's indices may turn into those of the scan's file."""
    maps = [np.linalg.solve(shown_affine(scan), shown_affine(label)), np.linalg.solve(scan.affine, label.affine)]
    if not placed:
        # The origin 0 is also where a DICOM file lies, and tools disagree on its spacing: count in voxels.
        steps = [np.append(np.linalg.norm(grid.affine[:3, :3], axis=0), 1) for grid in (label, scan)]
        in_voxels = np.linalg.solve(scan.affine, label.affine / steps[0] * steps[1])
        if np.allclose(steps[0][:2], steps[1][:2], rtol=_SAME_SPACING) and np.diag(in_voxels).min() < 0:
            maps.append(in_voxels)
    return maps


def _by_place(
    array: np.ndarray, to_scan: np.ndarray, volume: Volume, background: int, *, segmentation: bool, cropped: bool
) -> np.ndarray | None:
    """The label in the order of the scan's file, or None unless its voxels are the scan's own, in any direction."""
    last = np.array(array.shape) - 1
    turn, origin = np.rint(to_scan[:3, :3]), np.rint(to_scan[:3, 3])
    # An axis of one voxel has no step that could be wrong.
    for axis in np.flatnonzero(last == 0):
        turn[:, axis] = np.rint(to_scan[:3, axis] / np.linalg.norm(to_scan[:3, axis]))
    error = np.abs(to_scan[:3, 3] - origin) + np.abs(to_scan[:3, :3] - turn) @ last
    if not np.array_equal(turn @ turn.T, np.eye(3)) or not error.max() <= _SAME_PLACE_VOXELS:
        return None
    array = np.flip(array, tuple(np.flatnonzero(turn.sum(axis=0) < 0))).transpose(np.abs(turn).argmax(axis=1))
    start = (origin - (turn < 0) @ last).astype(int)
    shape = _file_shape(volume)
    if array.shape == shape and not start.any():
        return array

    # A file of whole B-scans that lacks some does not say whether those are dry or were never graded.
    cut_in_plane = all(array.shape[axis] < shape[axis] for axis in volume.grid.axes[:2])
    if not (segmentation or (cropped and cut_in_plane)):
        return None
    low, high = np.clip(start, 0, shape), np.clip(start + array.shape, 0, shape)
    inside = array[tuple(map(slice, low - start, high - start))]
    if (high <= low).any() or np.count_nonzero(inside != background) < np.count_nonzero(array != background):
        return None
    padded = np.full(shape, background, np.promote_types(array.dtype, np.min_scalar_type(background)), order="F")
    padded[tuple(map(slice, low, high))] = inside
    return padded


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


def _first_fit(array: np.ndarray, volume: Volume, candidates: Sequence[Sequence[int]]) -> np.ndarray:
    for first, second, third in candidates:
        if (array.shape[first], array.shape[second], array.shape[third]) == volume.voxels.shape:
            return to_volume_order(array, replace(volume.grid, axes=(first, second, third)))
    raise _differs(volume, f"it has {format_shape(array.shape)} voxels, the scan {format_shape(_file_shape(volume))}")


def _file_shape(volume: Volume) -> tuple[int, ...]:
    return tuple(volume.voxels.shape[axis] for axis in np.argsort(volume.grid.axes))


def _differs(volume: Volume, how: str) -> BadFile:
    return BadFile(f"its grid differs from that of {volume.path}: {how}. Save the label on the scan's grid.")
