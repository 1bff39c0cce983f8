"""NIfTI-1 and NIfTI-2. nibabel handles the header; the voxels go through ISA-L, which is faster than zlib."""

import math
from pathlib import Path
from typing import IO, Any

import nibabel as nib
import numpy as np
from isal import igzip

from monai_ext.io.stored import MAX_DEFLATE_RATIO, BadFile, Stored, check_length, check_shape
from monai_ext.volume import FileGrid

_GEOMETRY = (
    *("dim", "pixdim", "xyzt_units", "qform_code", "sform_code", "srow_x", "srow_y", "srow_z"),
    *("quatern_b", "quatern_c", "quatern_d", "qoffset_x", "qoffset_y", "qoffset_z"),
)
_MM_PER_UNIT = {1: 1000.0, 3: 0.001}
_CHUNK = 1 << 20


def read(path: Path) -> Stored:
    with _open(path, "rb") as file:
        header = _read_header(file)
        shape, dtype = check_shape(header.get_data_shape()), header.get_data_dtype()
        offset, length = max(header.get_data_offset(), file.tell()), math.prod(shape) * dtype.itemsize
        room = path.stat().st_size * (MAX_DEFLATE_RATIO if _is_gzip(path) else 1) - offset
        check_length(min(room, length), length)
        file.seek(offset)
        data = np.empty(length, np.uint8)
        # In chunks, because the gzip reader would otherwise hold a second copy of the scan.
        found = sum(file.readinto(data[start : start + _CHUNK]) for start in range(0, length, _CHUNK))
        check_length(found + len(file.read(1)), length)
    array = nib.volumeutils.apply_read_scaling(data.view(dtype), *header.get_slope_inter())
    affine = _affine(header)
    return Stored(
        array.reshape(shape, order="F"),
        zooms=tuple(nib.affines.voxel_sizes(affine)),
        grid=FileGrid(affine, nifti={name: header[name].copy() for name in _GEOMETRY}),
    )


def write(array: np.ndarray, grid: FileGrid, path: Path) -> None:
    """Write `array`, which is in the file's axis order, under a fresh header that holds geometry only."""
    wide = max(array.shape) >= 2**15 or (grid.nifti is not None and grid.nifti["dim"].itemsize == 8)
    header: Any = nib.Nifti2Header() if wide else nib.Nifti1Header()
    header.set_data_dtype(array.dtype)
    if grid.nifti is None:
        affine = nib.affines.from_matvec(*(part / grid.ignored_unit for part in nib.affines.to_matvec(grid.affine)))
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


def _open(path: Path, mode: str) -> Any:
    return igzip.open(path, mode) if _is_gzip(path) else path.open(mode)


def _compress(raw: IO[bytes], path: Path) -> Any:
    # Without a name or a time, the same mask gives the same bytes.
    return igzip.IGzipFile("", "wb", 1, raw, mtime=0) if _is_gzip(path) else raw


def _read_header(file: IO[bytes]) -> Any:
    block = file.read(nib.Nifti1Header.sizeof_hdr)
    if block[344:347] == b"n+1":
        return nib.Nifti1Header(block, check=False)
    if block[4:7] == b"n+2":
        return nib.Nifti2Header(block + file.read(nib.Nifti2Header.sizeof_hdr - len(block)), check=False)
    raise BadFile("is truncated or not a NIfTI file. Copy or export it again.")


def _affine(header: Any) -> np.ndarray:
    """From voxel indices to RAS in mm. Without qform and sform, the axes are LPS, as ITK takes them."""
    if header["sform_code"] or header["qform_code"]:
        affine = header.get_best_affine()
    else:
        affine = np.diag([*header["pixdim"][1:4] * [-1, -1, 1], 1.0])
    affine[:3] *= _MM_PER_UNIT.get(int(header["xyzt_units"]) & 7, 1.0)
    return affine
