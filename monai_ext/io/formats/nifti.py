"""NIfTI and Analyze. nibabel handles the header; the voxels go through ISA-L, which is faster than zlib."""

import math
from dataclasses import replace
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
from monai_ext.io.formats.itk import LPS_TO_RAS, shown_affine, viewer_grid
from monai_ext.volume import FileGrid

SUFFIXES = (".nii", ".nii.gz", ".hdr")
_GEOMETRY = (
    *("dim", "pixdim", "xyzt_units", "qform_code", "sform_code", "srow_x", "srow_y", "srow_z"),
    *("quatern_b", "quatern_c", "quatern_d", "qoffset_x", "qoffset_y", "qoffset_z"),
)
_MM_PER_UNIT = {1: 1000.0, 3: 0.001}
_CHUNK = 1 << 20


def read(path: Path) -> FileImage:
    image = read_channels(path)
    return replace(image, array=to_grey(image.array))


def read_channels(path: Path) -> FileImage:
    """The array has a fourth axis, of channels."""
    header = _read_header(path)
    with decoding():
        shape, dtype, offset = header.get_data_shape(), header.get_data_dtype(), header.get_data_offset()
        slope, intercept = header.get_slope_inter()
    shape = check_shape(shape)
    if (voxel_file := data_file(path)) is None:
        raise BadFile(f"its voxels are in {path.stem}.img, which is missing. Keep both files in one folder.")
    if not dtype.itemsize:
        raise BadFile(f"its header names no number type. {EXPORT_AGAIN}")
    offset = max(offset, header.sizeof_hdr if voxel_file == path else 0)
    data = _read_bytes(voxel_file, offset, math.prod(shape) * dtype.itemsize)
    if not dtype.names:
        data = data.view(dtype).astype(dtype.newbyteorder("="), copy=False)
        if slope is not None and (slope, intercept or 0) != (1, 0):
            data = data * np.float32(slope) + np.float32(intercept or 0)
    array = data.reshape(*shape[::-1], -1).transpose(2, 1, 0, 3)
    if not isinstance(header, nib.Nifti1Header):
        # Analyze has no orientation that tools agree on.
        return FileImage(array, tuple(np.abs(header["pixdim"][1:4]).tolist()), _analyze_grid(path), bscans_last=False)
    affine, zooms = _geometry(header)
    grid = FileGrid(affine, nifti={name: header[name].copy() for name in _GEOMETRY})
    return FileImage(array, zooms, grid, bscans_last=False)


def data_file(path: Path) -> Path | None:
    """The file that holds the voxels: `path` itself, or the .img beside a .hdr, if it is there."""
    return sibling(path, ".img") or sibling(path, ".img.gz") if path.suffix.lower() == ".hdr" else path


def sibling(path: Path, suffix: str) -> Path | None:
    """The other file of a .hdr and .img pair."""
    return next(filter(Path.is_file, (path.with_suffix(suffix), path.with_suffix(suffix.upper()))), None)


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


def _read_header(path: Path) -> Any:
    with _open(path) as file, decoding():
        block = file.read(nib.Nifti2Header.sizeof_hdr)
        short = block[: nib.Nifti1Header.sizeof_hdr]
        if block[344:347] in (b"n+1", b"ni1"):
            return nib.Nifti1Header(short, check=False)
        if block[4:7] in (b"n+2", b"ni2"):
            return nib.Nifti2Header(block, check=False)
        if path.suffix.lower() == ".hdr" and nib.AnalyzeHeader.may_contain_header(short):
            return nib.spm2analyze.Spm2AnalyzeHeader(short, check=False)
    raise BadFile(f"is truncated, or neither NIfTI nor Analyze. {EXPORT_AGAIN}")


def _read_bytes(path: Path, offset: int, length: int) -> np.ndarray:
    check_enough(path.stat().st_size * (MAX_DEFLATE_RATIO if _is_gzip(path) else 1) - offset, length)
    data = np.empty(length, np.uint8)
    with _open(path) as file, decoding():
        file.seek(offset)
        # In chunks, because the gzip reader would otherwise hold a second copy of the scan.
        found = sum(file.readinto(data[start : start + _CHUNK]) for start in range(0, length, _CHUNK))
        found += len(file.read(1))
    check_length(found, length)
    return data


def _analyze_grid(path: Path) -> FileGrid:
    return viewer_grid(path) or FileGrid(LPS_TO_RAS)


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
