"""DICOM Ophthalmic Tomography: one file of frames, with its geometry in the functional groups."""

import math
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom.pixels import get_decoder, iter_pixels
from pydicom.uid import OphthalmicTomographyImageStorage

from monai_ext.io.bad_files import BadFile, check_count, check_enough, check_shape, decoding
from monai_ext.io.formats import itk
from monai_ext.io.formats.grey import to_grey
from monai_ext.io.formats.image import FileImage, parse_laterality
from monai_ext.io.formats.layout import Layout, layout_from_lines


def is_other_class(path: Path) -> bool:
    """Whether the file says that it is something else than an OCT scan: a photograph, a report, a DICOMDIR."""
    with decoding():
        meta = pydicom.filereader.read_file_meta_info(path)
        return meta.get("MediaStorageSOPClassUID") not in (OphthalmicTomographyImageStorage, None)


def read(path: Path, label: bool) -> FileImage:
    with decoding():
        header = pydicom.dcmread(path, stop_before_pixels=True)
        size = (header.Columns, header.Rows, header.get("NumberOfFrames") or 1)
    if not label and is_other_class(path):
        raise BadFile(
            "is DICOM, but not an OCT scan; it may be a fundus photograph or a report. "
            "Give the Ophthalmic Tomography file of the export."
        )
    columns, rows, count = check_shape(size)
    if frames := header.get("PerFrameFunctionalGroupsSequence"):
        check_count(len(frames), count)
    with decoding():
        array = _pixels(path, header, (count, rows, columns), label)

    measures = (functional_groups(header, "PixelMeasuresSequence") or [header])[0]
    axial, lateral = (float(step) for step in measures.get("PixelSpacing") or header.get("PixelSpacing") or (0, 0))
    layout, gap, notes = _slow_axis(header, measures, count, lateral * columns)
    anatomy = (functional_groups(header, "FrameAnatomySequence") or [header])[0]
    eye = header.get("ImageLaterality") or anatomy.get("FrameLaterality") or header.get("Laterality")
    return FileImage(
        array.T,
        (lateral or None, axial or None, gap),
        itk.viewer_grid(path, "GDCMImageIO"),
        axes_known=True,
        layout=layout,
        laterality=parse_laterality(eye),
        notes=notes,
    )


def functional_groups(header: Any, name: str) -> list[Any]:
    """The items of a functional group: one per frame, or the shared one."""
    for groups in ("PerFrameFunctionalGroupsSequence", "SharedFunctionalGroupsSequence"):
        if items := [group.get(name)[0] for group in header.get(groups) or [] if group.get(name)]:
            return items
    return []


def _pixels(path: Path, header: Any, shape: tuple[int, int, int], label: bool) -> np.ndarray:
    syntax = header.file_meta.TransferSyntaxUID
    frames: Iterable[np.ndarray]
    if syntax.is_deflated:
        frames = iter_pixels(pydicom.dcmread(path))
    elif not syntax.is_compressed:
        _check_native_length(path, header, shape)
        frames = iter_pixels(path)
    elif get_decoder(syntax).is_available:
        frames = iter_pixels(path)
    else:
        # Lossless JPEG and JPEG-LS, which Pillow cannot decode.
        frames = itk.read_pixels(itk.read_header(path, "GDCMImageIO"))
    array, count = None, 0
    for count, frame in enumerate(frames, start=1):
        if array is None:
            array = np.empty(shape, frame.dtype)
        if count <= len(array):
            array[count - 1] = to_grey(frame.reshape(*shape[1:], -1), label=label)
    check_count(count, shape[0])
    assert array is not None
    if header.PhotometricInterpretation == "MONOCHROME1" and not label:
        np.subtract(array.max(), array, out=array)
    return array


def _check_native_length(path: Path, header: Any, shape: tuple[int, int, int]) -> None:
    frame = math.prod(shape[1:]) * header.SamplesPerPixel * header.BitsAllocated // 8
    check_enough(path.stat().st_size, frame * shape[0])
    element: Any = pydicom.dcmread(path, defer_size=0).get_item("PixelData", keep_deferred=True)
    check_count(element.length // frame, shape[0])


def _slow_axis(header: Any, measures: Any, count: int, width: float) -> tuple[Layout, float | None, tuple[str, ...]]:
    """The layout, the mean gap in mm from the best source that the file has, and a note if that is a weak one."""
    locations = functional_groups(header, "OphthalmicFrameLocationSequence")
    paths = [place.get("ReferenceCoordinates") or [] for place in locations]
    if any(place.get("OphthalmicImageOrientation") == "NONLINEAR" for place in locations):
        return Layout("circle"), None, ()
    layout, traced = Layout(), None
    if len(paths) == count and all(len(points) >= 4 for points in paths):
        # The file gives (row, column) in pixels of the localizer.
        lines = np.array([[points[:2], points[-2:]] for points in paths], dtype=float)[..., ::-1]
        layout = layout_from_lines(lines)
        if layout.gap:
            traced = layout.gap * width / float(np.linalg.norm(lines[0, 1] - lines[0, 0]))
    planes = [plane.get("ImageOrientationPatient") for plane in functional_groups(header, "PlaneOrientationSequence")]
    normals = [np.cross(*np.array(plane, dtype=float).reshape(2, 3)) for plane in planes if plane]
    if any(abs(normal @ normals[0]) < 0.98 for normal in normals[1:]):
        layout = Layout("radial")
    if layout.pattern != "raster" or count == 1:
        return layout, None, ()

    places = [place.get("ImagePositionPatient") for place in functional_groups(header, "PlanePositionSequence")]
    if len(places) == count and all(places) and np.ptp(positions := np.array(places, dtype=float), axis=0).any():
        # Without a usable normal, the slow axis is the direction in which the frames spread most.
        normal = normals[0] if normals and np.ptp(positions @ normals[0]) else _spread(positions)
        offsets = positions @ normal
        layout = replace(layout, offsets=offsets if offsets[-1] >= offsets[0] else -offsets)
        return layout, layout.gap, ()
    if gap := measures.get("SpacingBetweenSlices") or header.get("SpacingBetweenSlices") or traced:
        return layout, abs(float(gap)), ()
    if thickness := measures.get("SliceThickness"):
        return layout, float(thickness), ("The distance between B-scans is the file's nominal slice thickness.",)
    return layout, None, ()


def _spread(positions: np.ndarray) -> np.ndarray:
    return np.linalg.svd(positions - positions.mean(axis=0), full_matrices=False)[2][0]
