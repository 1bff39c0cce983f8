"""The bridge to SimpleITK, which is imported only when a format needs it."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from monai_ext.io.bad_files import BadFile, decoding
from monai_ext.io.quiet import SharedByThreads
from monai_ext.volume import FileGrid

LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])


@SharedByThreads
@contextmanager
def _quiet() -> Iterator[None]:
    """ITK's warnings can quote header fields."""
    import SimpleITK as sitk

    switch: Any = sitk.ProcessObject
    shown = switch.GetGlobalWarningDisplay()
    switch.SetGlobalWarningDisplay(False)
    try:
        yield
    finally:
        switch.SetGlobalWarningDisplay(shown)


def read_header(path: Path, image_io: str = "") -> Any:
    """Return a `SimpleITK.ImageFileReader` that has read the header only."""
    import SimpleITK as sitk

    reader: Any = sitk.ImageFileReader()
    reader.SetImageIO(image_io)
    reader.SetFileName(str(path))
    with _quiet(), decoding():
        reader.ReadImageInformation()
    return reader


def read_pixels(header: Any) -> np.ndarray:
    """Return (slice, row, column, channel)."""
    import SimpleITK as sitk

    columns, rows = header.GetSize()[:2]
    with _quiet(), decoding():
        image = header.Execute()
    return sitk.GetArrayFromImage(image).reshape(-1, rows, columns, header.GetNumberOfComponents())


def byte_length(header: Any) -> int:
    import SimpleITK as sitk

    voxel: Any = sitk.Image([1, 1], header.GetPixelID())
    return math.prod(header.GetSize()) * header.GetNumberOfComponents() * voxel.GetSizeOfPixelComponent()


def shown_affine(grid: FileGrid) -> np.ndarray:
    """The affine that ITK gives the scan's file."""
    return np.diag([*[1 / grid.ignored_unit] * 3, 1]) @ grid.affine


def affine_of(header: Any) -> np.ndarray:
    """From voxel indices to RAS, in the file's unit."""
    count = header.GetDimension()
    kept = min(count, 3)
    affine = np.eye(4)
    affine[:kept, :kept] = (np.reshape(header.GetDirection(), (count, count)) * header.GetSpacing())[:kept, :kept]
    affine[:kept, 3] = header.GetOrigin()[:kept]
    return LPS_TO_RAS @ affine


def viewer_grid(path: Path, image_io: str = "") -> FileGrid | None:
    """Where 3D Slicer and ITK-SNAP place a file, rightly or not: a mask overlays it only there."""
    try:
        affine = affine_of(read_header(path, image_io))
    except BadFile:
        return None
    return FileGrid(affine) if np.isfinite(affine).all() and np.linalg.det(affine) else None


def write(array: np.ndarray, affine: np.ndarray, path: Path, fields: dict[str, str] | None = None) -> None:
    import SimpleITK as sitk

    lps = LPS_TO_RAS @ affine
    spacing = np.linalg.norm(lps[:3, :3], axis=0)
    image: Any = sitk.GetImageFromArray(array.T, isVector=False)
    image.SetSpacing(spacing.tolist())
    image.SetOrigin(lps[:3, 3].tolist())
    image.SetDirection((lps[:3, :3] / spacing).ravel().tolist())
    for key, text in (fields or {}).items():
        image.SetMetaData(key, text)
    try:
        sitk.WriteImage(image, str(path), useCompression=True, compressionLevel=1)
    except RuntimeError as error:
        raise OSError("ITK could not write it") from error
