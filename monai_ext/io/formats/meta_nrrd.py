"""MetaImage and NRRD: a text header and a block of voxels. ITK reads both, but checks neither length nor unit."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
from isal import isal_zlib

from monai_ext.io.bad_files import EXPORT_AGAIN, BadFile, check_enough, check_length, check_shape, decoding
from monai_ext.io.formats import itk
from monai_ext.io.formats.grey import to_grey
from monai_ext.io.formats.image import FileImage
from monai_ext.io.formats.units import mm_per_unit
from monai_ext.volume import FileGrid

SUFFIXES = (".mha", ".mhd", ".nrrd", ".nhdr")
_MAX_HEADER = 1 << 20
_CHUNK = 1 << 14


def read(path: Path) -> FileImage:
    image = read_channels(path)
    return replace(image, array=to_grey(image.array))


def read_channels(path: Path) -> FileImage:
    """The array has a fourth axis, of channels."""
    fields, header_length = _fields(path)
    check_shape([int(size) for size in re.findall(r"\d+", fields.get("sizes", fields.get("dimsize", "")))][-3:])
    data = data_file(path)
    if not data.is_file():
        raise BadFile(f"its voxels are in {data.name}, which is missing. Keep both files in one folder.")
    header = itk.read_header(path, "NrrdImageIO" if is_nrrd(path) else "MetaImageIO")
    check_shape(header.GetSize())
    _check_data(data, header_length if data == path else 0, itk.byte_length(header), fields)

    affine, units = itk.affine_of(header), _units(fields)
    zooms = tuple(np.linalg.norm(affine[:3, :3], axis=0) * units)
    affine[:3] *= units[0]
    array = itk.read_pixels(header).transpose(2, 1, 0, 3)
    return FileImage(array, zooms, FileGrid(affine, ignored_unit=units[0]), bscans_last=False)


def data_file(path: Path) -> Path:
    """The file that holds the voxels, which may be `path` itself."""
    fields, _ = _fields(path)
    name = fields.get("datafile", fields.get("elementdatafile", "LOCAL"))
    if name.upper() == "LOCAL":
        return path
    if Path(name).is_absolute() or ".." in Path(name).parts or name.startswith("LIST") or "%" in name:
        raise BadFile("its voxels are not in one file beside the header. Save it as .mha, .nrrd or .nii.gz.")
    return path.parent / name


def is_nrrd(path: Path) -> bool:
    return path.suffix.lower() in (".nrrd", ".nhdr")


def _fields(path: Path) -> tuple[dict[str, str], int]:
    """The header's fields by lower-case name without spaces, and its length in bytes."""
    with path.open("rb") as file:
        start = file.read(_MAX_HEADER)
    end = re.search(rb"\r?\n\r?\n|\Z" if is_nrrd(path) else rb"ElementDataFile[^\n]*\n?", start)
    text = start[: end.end() if end else 0].decode(errors="replace")
    pairs = re.findall(r"^([\w ]+)(?:: |=)(.*)$", text, re.MULTILINE)
    fields = {name.replace(" ", "").lower(): value.strip() for name, value in pairs}
    if end is None or not fields.keys() & {"sizes", "dimsize"}:
        raise BadFile(f"its header is truncated or not that of a {path.suffix} file. {EXPORT_AGAIN}")
    return fields, end.end()


def _check_data(data: Path, offset: int, length: int, fields: dict[str, str]) -> None:
    encoding = fields.get("encoding", "gzip" if fields.get("compresseddata", "").lower() == "true" else "raw").lower()
    with decoding():
        skipped = int(fields.get("byteskip", fields.get("headersize", 0)))
    room = data.stat().st_size - offset
    if encoding in ("gzip", "gz"):
        (check_enough if skipped else check_length)(_inflated_length(data, offset, length), length)
    elif encoding == "raw" and skipped >= 0 and "lineskip" not in fields:
        check_length(room - skipped, length)
    else:
        # Text needs a character per voxel at least, and a voxel has at most eight bytes.
        check_enough(room * (1 if encoding == "raw" else 8), length)


def _inflated_length(data: Path, offset: int, limit: int) -> int:
    """Count the bytes in a gzip or zlib stream, up to just past `limit`, without keeping them."""
    inflater, count = isal_zlib.decompressobj(wbits=32 + 15), 0
    with data.open("rb") as file, decoding():
        file.seek(offset)
        while count <= limit and not inflater.eof and (chunk := file.read(_CHUNK)):
            count += len(inflater.decompress(chunk))
    return count


def _units(fields: dict[str, str]) -> np.ndarray:
    """Millimetres per unit of each axis. ITK takes every NRRD unit for a millimetre."""
    names = re.findall(r'"([^"]*)"', fields.get("spaceunits", fields.get("units", "")))[-3:]
    units = [mm_per_unit(name) or 1.0 for name in names]
    return np.array([*units, 1.0, 1.0, 1.0][:3])
