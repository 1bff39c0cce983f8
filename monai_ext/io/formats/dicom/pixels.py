"""The pixels of one DICOM file, in any transfer syntax that pydicom or ITK decodes."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom.encaps import generate_fragments
from pydicom.pixels import get_decoder, iter_pixels
from pydicom.uid import JPEG2000TransferSyntaxes

from monai_ext.io.bad_files import EXPORT_AGAIN, BadFile, check_count, check_enough, decoding
from monai_ext.io.formats import itk
from monai_ext.io.formats.dicom.header import text
from monai_ext.io.formats.grey import to_grey

# The first bytes of a JPEG 2000 code stream, and of the file format around one.
_JPEG_2000 = (b"\xff\x4f\xff\x51", b"\0\0\0\x0cjP")
_SCRAMBLED = (
    "its pixels are in the scrambled JPEG 2000 of a Zeiss export, which only Zeiss software reads. Export the scan "
    "from the Cirrus as IMG files (*_cube_z.img), or ask for DICOM without compression."
)


def read_frames(path: Path, header: Any, shape: tuple[int, int, int]) -> np.ndarray:
    """The grey values as (frame, row, column), which the header claims to be `shape`."""
    array, count = None, 0
    for count, frame in enumerate(_decode(path, header, shape), start=1):
        if array is None:
            array = np.empty(shape, frame.dtype)
        if count <= len(array):
            array[count - 1] = to_grey(frame)
    check_count(count, shape[0])
    assert array is not None
    return array


def _decode(path: Path, header: Any, shape: tuple[int, int, int]) -> Iterator[np.ndarray]:
    """Each frame as (row, column, channel)."""
    try:
        with decoding():
            for frame in _frames(path, header, shape):
                yield frame.reshape(*shape[1:], -1)
    except BadFile:
        if _is_scrambled(path, header):
            raise BadFile(_SCRAMBLED) from None
        raise


def _frames(path: Path, header: Any, shape: tuple[int, int, int]) -> Any:
    syntax = header.file_meta.TransferSyntaxUID
    if not syntax.is_transfer_syntax:
        raise BadFile("its pixels are in a vendor's private compression. Export it as DICOM without compression.")
    if syntax.is_deflated:
        return iter_pixels(pydicom.dcmread(path))
    if not syntax.is_compressed:
        _check_native_length(path, header, shape)
    elif not get_decoder(syntax).is_available:
        # Lossless JPEG and JPEG-LS, which Pillow cannot decode.
        return itk.read_pixels(itk.read_header(path, "GDCMImageIO"))
    return iter_pixels(path)


def _check_native_length(path: Path, header: Any, shape: tuple[int, int, int]) -> None:
    frame = math.prod(shape[1:]) * header.SamplesPerPixel * header.BitsAllocated // 8
    check_enough(path.stat().st_size, frame * shape[0])
    element: Any = pydicom.dcmread(path, defer_size=0).get_item("PixelData", keep_deferred=True)
    if element is None:
        raise BadFile(f"holds no pixels. {EXPORT_AGAIN}")
    check_count(element.length // frame, shape[0])


def _is_scrambled(path: Path, header: Any) -> bool:
    """Whether a whole file of Zeiss's holds JPEG 2000 that does not start as JPEG 2000 does."""
    if "zeiss" not in text(header, "Manufacturer").lower():
        return False
    with decoding():
        if header.file_meta.TransferSyntaxUID not in JPEG2000TransferSyntaxes:
            return False
        _offsets, first, *_ = generate_fragments(pydicom.dcmread(path).PixelData)
    return not first.startswith(_JPEG_2000)
