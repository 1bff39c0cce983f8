"""NIfTI-1 and NIfTI-2. nibabel handles the header; the voxels go through ISA-L, which is faster than zlib."""

import math
from pathlib import Path
from typing import IO, Any

import nibabel as nib
import numpy as np
from isal import igzip

from monai_ext.io.bad_files import (
    EXPORT_AGAIN,
    MAX_DEFLATE_RATIO,
    BadFile,
    check_enough,
    check_length,
    check_shape,
    decoding,
)
from monai_ext.io.formats.grey import to_grey
from monai_ext.io.formats.image import FileImage, Zooms
from monai_ext.io.formats.itk import LPS_TO_RAS, shown_affine
from monai_ext.volume import FileGrid

_GEOMETRY = (
    *("dim", "pixdim", "xyzt_units", "qform_code", "sform_code", "srow_x", "srow_y", "srow_z"),
    *("quatern_b", "quatern_c", "quatern_d", "qoffset_x", "qoffset_y", "qoffset_z"),
)
_MM_PER_UNIT = {1: 1000.0, 3: 0.001}
_CHUNK = 1 << 20


def read(path: Path, label: bool) -> FileImage:
    with _open(path) as file, decoding():
        header = _read_header(file)
        shape, dtype = check_shape(header.get_data_shape()), header.get_data_dtype()
        offset, length = max(header.get_data_offset(), file.tell()), math.prod(shape) * dtype.itemsize
        room = path.stat().st_size * (MAX_DEFLATE_RATIO if _is_gzip(path) else 1) - offset
        check_enough(room, length)
        file.seek(offset)
        data = np.empty(length, np.uint8)
        # In chunks, because the gzip reader would otherwise hold a second copy of the scan.
        found = sum(file.readinto(data[start : start + _CHUNK]) for start in range(0, length, _CHUNK))
        check_length(found + len(file.read(1)), length)
    if dtype.names:
        array = to_grey(data.reshape(-1, len(dtype.names)), label=label)
    else:
        array = data.view(dtype).astype(dtype.newbyteorder("="), copy=False)
        with decoding():
            slope, intercept = header.get_slope_inter()
        if slope is not None and (slope, intercept) != (1, 0):
            array = array * np.float32(slope) + np.float32(intercept)
    affine, zooms = _geometry(header)
    return FileImage(
        array.reshape(shape, order="F"),
        zooms,
        grid=FileGrid(affine, nifti={name: header[name].copy() for name in _GEOMETRY}),
        bscans_last=False,
    )


def write(array: np.ndarray, grid: FileGrid, path: Path) -> None:
    """Write `array`, which is in the file's axis order, under a fresh header that holds geometry only."""
    wide = max(array.shape) >= 2**15 or (grid.nifti is not None and grid.nifti["dim"].itemsize == 8)
    header: Any = nib.Nifti2Header() if wide else nib.Nifti1Header()
    header.set_data_dtype(array.dtype)
    if grid.nifti is None:
        affine = shown_affine(grid)
        header.set_data_shape(array.shape)
        header.set_qform(affine, "scanner")
        header.set_sform(affine, "scanner")
        header.set_xyzt_units("mm" if grid.ignored_unit == 1 else "unknown")
    else:
        for name, value in grid.nifti.items():
            header[name] = value
    with path.open("wb") as raw, _compress(raw, path) as file:
        header.write_to(file)
        for plane in array.T:
            file.write(np.ascontiguousarray(plane).data.cast("B"))


def _is_gzip(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _open(path: Path) -> Any:
    return igzip.open(path) if _is_gzip(path) else path.open("rb")


def _compress(raw: IO[bytes], path: Path) -> Any:
    # Without a name or a time, the same mask gives the same bytes.
    return igzip.IGzipFile("", "wb", 1, raw, mtime=0) if _is_gzip(path) else raw


def _read_header(file: IO[bytes]) -> Any:
    block = file.read(nib.Nifti1Header.sizeof_hdr)
    if block[344:347] == b"n+1":
        return nib.Nifti1Header(block, check=False)
    if block[4:7] == b"n+2":
        return nib.Nifti2Header(block + file.read(nib.Nifti2Header.sizeof_hdr - len(block)), check=False)
    raise BadFile(f"is truncated or not a NIfTI file. {EXPORT_AGAIN}")


def _geometry(header: Any) -> tuple[np.ndarray, Zooms]:
    """The affine to RAS in mm, chosen as ITK chooses it, and the voxel size unless the header contradicts itself."""
    pixdim = np.abs(header["pixdim"][1:4].astype(float))
    pixdim[pixdim == 0] = 1
    if header["sform_code"] == 1 or (header["sform_code"] and not header["qform_code"]):
        affine = header.get_sform()
    elif header["qform_code"]:
        header = header.copy()
        header["pixdim"][:4] = [-1 if header["pixdim"][0] < 0 else 1, *pixdim]
        with decoding():
            affine = header.get_qform()
    else:
        affine = LPS_TO_RAS.copy()
    # 2D files may leave the third axis without a length.
    if not affine[:3, 2].any():
        affine[2, 2] = 1
    # Converters often fill in only one of the two places that hold the voxel size.
    if np.allclose(nib.affines.voxel_sizes(affine), 1):
        affine[:3, :3] *= pixdim
    consistent = np.isclose(nib.affines.voxel_sizes(affine), pixdim, rtol=0.01, atol=0) | (pixdim == 1)
    affine[:3] *= _MM_PER_UNIT.get(int(header["xyzt_units"]) & 7, 1.0)
    return affine, tuple(nib.affines.voxel_sizes(affine)) if consistent.all() else (None, None, None)
