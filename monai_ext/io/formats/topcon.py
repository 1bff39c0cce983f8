"""Topcon .fda and .fds: a short header, then named chunks. The B-scans are JPEG 2000 in one and raw in the other."""

import io
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image

from monai_ext.io.bad_files import EXPORT_AGAIN, BadFile, check_shape, decoding, read_fields
from monai_ext.io.formats.image import FileImage, Zooms
from monai_ext.io.formats.layout import Layout
from monai_ext.volume import Laterality, Pattern

_HEADER = np.dtype([("magic", "S4"), ("_0", "V11")])
_BYTE, _LENGTH = np.dtype("u1"), np.dtype("<u4")
_JPEG = np.dtype([("mode", "u1"), ("_0", "V8"), ("width", "<u4"), ("depth", "<u4"), ("count", "<u4"), ("_1", "V4")])
_RAW = np.dtype([("mode", "u1"), ("width", "<u4"), ("depth", "<u4"), ("bits", "<u4"), ("count", "<u4"), ("_0", "V5")])
_FIELD = np.dtype([("width_mm", "<f8"), ("length_mm", "<f8"), ("axial_um", "<f8")])
# Where in each version of the chunk the size of the field is.
_FIELD_OFFSETS = {b"@PARAM_SCAN_04": 12, b"@PARAM_SCAN_02": 21}
_EYES: dict[int, Laterality] = {0: "OD", 1: "OS"}
# By scan mode. The B-scans of any other, such as a cross, count as separate lines.
_PATTERNS: dict[int, Pattern] = {2: "raster", 3: "radial"}


def read(path: Path) -> FileImage:
    with path.open("rb") as file:
        chunks = _find_chunks(file)
        if b"@IMG_JPEG" in chunks:
            header = read_fields(file, _JPEG, at=chunks[b"@IMG_JPEG"])[0]
            array = _read_jpeg(file, _shape(header))
        elif b"@IMG_SCAN_03" in chunks:
            header = read_fields(file, _RAW, at=chunks[b"@IMG_SCAN_03"])[0]
            array = _read_raw(file, _shape(header), int(header["bits"]))
        else:
            raise BadFile("holds no B-scans of a kind that is read. In Topcon's viewer, export the scan as DICOM.")
        capture = chunks.get(b"@CAPTURE_INFO_02", chunks.get(b"@CAPTURE_INFO"))
        return FileImage(
            array.T,
            _zooms(file, chunks, array.T.shape),
            axes_known=True,
            upright=True,
            layout=Layout(_PATTERNS.get(int(header["mode"]), "line")),
            laterality=None if capture is None else _EYES.get(int(read_fields(file, _BYTE, at=capture)[0])),
            device="Topcon",
        )


def _find_chunks(file: BinaryIO) -> dict[bytes, int]:
    """Where the data of each chunk start. A name of no letters ends the file."""
    if read_fields(file, _HEADER)[0]["magic"] != b"FOCT":
        raise BadFile(f"is damaged, or no Topcon file. {EXPORT_AGAIN}")
    chunks: dict[bytes, int] = {}
    while letters := int(read_fields(file, _BYTE)[0]):
        name = file.read(letters)
        length = int(read_fields(file, _LENGTH)[0])
        chunks.setdefault(name, file.tell())
        file.seek(length, io.SEEK_CUR)
    return chunks


def _shape(header: np.void) -> tuple[int, ...]:
    """(B-scan, depth, A-scan)."""
    return check_shape((header["width"], header["depth"], header["count"]))[::-1]


def _read_jpeg(file: BinaryIO, shape: tuple[int, ...]) -> np.ndarray:
    array = np.empty(shape, np.uint8)
    for bscan in array:
        stream = read_fields(file, _BYTE, count=int(read_fields(file, _LENGTH)[0]))
        with decoding(), Image.open(io.BytesIO(stream.tobytes())) as picture:
            if picture.size != shape[:0:-1] or picture.mode != "L":
                raise BadFile(f"holds a B-scan of another size or type than its header says. {EXPORT_AGAIN}")
            bscan[:] = np.asarray(picture)
    return array


def _read_raw(file: BinaryIO, shape: tuple[int, ...], bits: int) -> np.ndarray:
    if bits not in (8, 16):
        raise BadFile(f"has {bits} bits to a pixel, not 8 or 16. In Topcon's viewer, export the scan as DICOM.")
    return read_fields(file, np.dtype(f"<u{bits // 8}"), count=shape[0] * shape[1] * shape[2]).reshape(shape)


def _zooms(file: BinaryIO, chunks: dict[bytes, int], shape: tuple[int, ...]) -> Zooms:
    for name, offset in _FIELD_OFFSETS.items():
        if name in chunks:
            width, length, axial_um = read_fields(file, _FIELD, at=chunks[name] + offset)[0].item()
            return (width / shape[0], axial_um / 1000, length / shape[2])
    return (None, None, None)
