"""Reading a DICOM scan: one file of frames, or a file for each."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from monai_ext.io.bad_files import EXPORT_AGAIN, BadFile, check_count, check_shape, part_of_scan
from monai_ext.io.formats import itk
from monai_ext.io.formats.dicom.geometry import find_geometry, positions
from monai_ext.io.formats.dicom.header import Frame, items, number, read_header, text, why_no_scan
from monai_ext.io.formats.dicom.pixels import read_frames
from monai_ext.io.formats.dicom.series import member
from monai_ext.io.formats.image import FileImage, parse_laterality
from monai_ext.volume import FileGrid


def read(files: Sequence[Path]) -> FileImage:
    """One scan from `files`, which are in the order of their frames."""
    _check_complete(files)
    headers = [read_header(file) for file in files]
    first = headers[0]
    if reason := why_no_scan(first):
        raise BadFile(reason)
    counts = [int(number(header, "NumberOfFrames") or 1) for header in headers]
    size = [int(number(first, name) or 0) for name in ("Columns", "Rows")]
    if not all(size):
        raise BadFile(f"is truncated, or holds no picture. {EXPORT_AGAIN}")
    columns, rows, _ = check_shape((*size, sum(counts)))
    array = _read_pixels(files, headers, counts, (rows, columns))

    frames = [frame for header, count in zip(headers, counts, strict=True) for frame in _frames(header, count)]
    if len(files) > 1 and (total := number(first, "InConcatenationTotalNumber")):
        check_count(len(files), int(total))
    geometry = find_geometry(frames, columns)
    eye = text(first, "ImageLaterality") or frames[0].text("FrameAnatomySequence", "FrameLaterality")
    return FileImage(
        array.T,
        geometry.zooms,
        itk.viewer_grid(files[0], "GDCMImageIO") if len(files) == 1 else _series_grid(files[0], frames),
        axes_known=True,
        flipped=geometry.flipped,
        layout=geometry.layout,
        laterality=parse_laterality(eye or text(first, "Laterality")),
        device=f"{text(first, 'Manufacturer')} {text(first, 'ManufacturerModelName')}".strip() or None,
        names=tuple(file.stem if file.suffix[1:].isalpha() else file.name for file in files)
        if len(files) == len(frames) > 1
        else (),
        notes=geometry.notes,
    )


def _frames(header: Any, count: int) -> list[Frame]:
    own = items(header, "PerFrameFunctionalGroupsSequence") or [None] * count
    check_count(len(own), count)
    return [Frame(header, groups) for groups in own]


def _read_pixels(
    files: Sequence[Path], headers: Sequence[Any], counts: Sequence[int], size: tuple[int, int]
) -> np.ndarray:
    if len(files) == 1:
        array = read_frames(files[0], headers[0], (counts[0], *size))
    else:
        parts = []
        for file, header, count in zip(files, headers, counts, strict=True):
            with part_of_scan(file):
                parts.append(read_frames(file, header, (count, *size)))
        array = np.concatenate(parts)
    if text(headers[0], "PhotometricInterpretation") == "MONOCHROME1":
        np.subtract(array.max(), array, out=array)
    return array


def _check_complete(files: Sequence[Path]) -> None:
    if len(files) == 1:
        return
    if damaged := [file.name for file in files if member(file).is_damaged]:
        raise BadFile(f"{damaged[0]} is damaged or truncated, and may be one of its B-scans. {EXPORT_AGAIN}")
    counted = [(found, file) for file in files if (found := member(file).number) is not None]
    step = min((after - before for (before, _), (after, _) in pairwise(counted) if after > before), default=1)
    for (before, one), (after, other) in pairwise(counted):
        if after == before and counted[0][0] != counted[-1][0]:
            raise BadFile(f"{one.name} and {other.name} are the same B-scan. Move any copy or second scan away.")
        if after - before > step:
            raise BadFile(f"a B-scan is missing or damaged between {one.name} and {other.name}. {EXPORT_AGAIN}")


def _series_grid(first: Path, frames: Sequence[Frame]) -> FileGrid | None:
    """Viewers place the first file, and step from there to the last."""
    grid, places = itk.viewer_grid(first, "GDCMImageIO"), positions(frames)
    if grid is None or places is None:
        return None
    affine = grid.affine.copy()
    affine[:3, 2] = itk.LPS_TO_RAS[:3, :3] @ (places[-1] - places[0]) / (len(places) - 1)
    return FileGrid(affine) if np.linalg.det(affine) else None
