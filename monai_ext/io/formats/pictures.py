"""PNG, JPEG, BMP and TIFF: single B-scans, TIFF stacks, and stacks of files."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from PIL import Image

from monai_ext.io.bad_files import (
    EXPORT_AGAIN,
    MAX_DEFLATE_RATIO,
    BadFile,
    check_count,
    check_enough,
    check_shape,
    decoding,
    format_shape,
)
from monai_ext.io.formats import itk
from monai_ext.io.formats.grey import to_grey
from monai_ext.io.formats.image import FileImage, Zooms
from monai_ext.io.formats.units import mm_per_unit

SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff")
_DEFLATE = (tifffile.COMPRESSION.DEFLATE, tifffile.COMPRESSION.ADOBE_DEFLATE)


def read(path: Path, label: bool) -> FileImage:
    array, zooms = _read_tiff(path, label) if _is_tiff(path) else (_read_page(path, label)[None], (None,) * 3)
    return FileImage(array.T, zooms, itk.viewer_grid(path))


def stack(files: Sequence[Path], label: bool) -> np.ndarray:
    """Read one B-scan from each file, as (column, row, file)."""
    first = read_bscan(files[0], label)
    array = np.empty(check_shape((*first.shape[::-1], len(files)))[::-1], first.dtype)
    for index, file in enumerate(files):
        bscan = read_bscan(file, label) if index else first
        if bscan.shape != first.shape or (bscan.dtype != first.dtype and not label):
            sizes = [f"{format_shape(picture.shape[::-1])} {picture.dtype}" for picture in (bscan, first)]
            raise BadFile(f"{file.name} is {sizes[0]}, but {files[0].name} is {sizes[1]}. Keep one scan in a folder.")
        array = array.astype(np.promote_types(array.dtype, bscan.dtype), copy=False)
        array[index] = bscan
    return array.T


def read_bscan(file: Path, label: bool) -> np.ndarray:
    """(row, column) of one file among many, whose name every error gives."""
    try:
        pages = _read_tiff(file, label)[0] if _is_tiff(file) else _read_page(file, label)[None]
    except BadFile as error:
        raise BadFile(f"{file.name} {error}") from None
    if len(pages) > 1:
        raise BadFile(f"{file.name} is a stack and not one B-scan. Name the stack itself.")
    return pages[0]


def peek(path: Path) -> tuple[int, int, bool] | None:
    """Width, height, and whether there are several pages. None if the file is damaged, which reading reports."""
    try:
        with Image.open(path) as image:
            return *image.size, _is_tiff(path) and getattr(image, "is_animated", False)
    except (OSError, ValueError, Image.DecompressionBombError):
        return None


def _is_tiff(path: Path) -> bool:
    return path.suffix.lower() in (".tif", ".tiff")


def _read_page(path: Path, label: bool) -> np.ndarray:
    with decoding():
        try:
            with Image.open(path) as image:
                image.load()
        except Image.DecompressionBombError:
            limit = 2 * (Image.MAX_IMAGE_PIXELS or 0)
            raise BadFile(f"claims more pixels than the limit of {limit:,} for one B-scan. {EXPORT_AGAIN}") from None
    return _pixels(image, label)


def _pixels(image: Image.Image, label: bool) -> np.ndarray:
    # A label's palette only colours its indices; a scan's palette holds the grey values.
    if image.mode in ("CMYK", "YCbCr") or (image.mode == "P" and not label):
        image = image.convert("RGB")
    pixels = to_grey(np.atleast_3d(np.array(image)), label=label)
    return pixels.astype(np.uint8) if pixels.dtype == bool else pixels


def _read_tiff(path: Path, label: bool) -> tuple[np.ndarray, Zooms]:
    """(page, row, column), and the calibration."""
    with decoding(), tifffile.TiffFile(path) as tiff:
        page: Any = tiff.pages.first
        width, height, count = check_shape((page.imagewidth, page.imagelength, len(tiff.pages)))
        imagej = tiff.imagej_metadata or {}
        _check_page_count(tiff, count)
        array = None
        for index in range(count):
            pixels = _tiff_page(tiff, index, label)
            if pixels.shape != (height, width):
                raise BadFile(f"its page {index + 1} differs in size from the first. Keep only B-scans in the stack.")
            if array is None:
                array = np.empty((count, height, width), pixels.dtype)
            array[index] = pixels
        assert array is not None
        return array, _ome_zooms(tiff.ome_metadata) if tiff.ome_metadata else _imagej_zooms(imagej, page)


def _check_page_count(tiff: Any, count: int) -> None:
    """A TIFF cut short reads as a shorter stack, unless its last page is seen to point to a further one."""
    if (tiff.imagej_metadata or {}).get("channels", 1) > 1 and "slices" in tiff.imagej_metadata:
        raise BadFile("has several channels. Save the OCT intensity alone.")
    check_count(count, (tiff.imagej_metadata or {}).get("images", count))
    tiff.filehandle.seek(tiff.pages.next_page_offset)
    if tiff.filehandle.read(tiff.tiff.offsetsize) != bytes(tiff.tiff.offsetsize):
        raise BadFile(f"is truncated after page {count}. {EXPORT_AGAIN}")


def _tiff_page(tiff: Any, index: int, label: bool) -> np.ndarray:
    page = tiff.pages[index]
    if page.compression != tifffile.COMPRESSION.NONE and page.compression not in _DEFLATE:
        # LZW and JPEG: tifffile needs a large extra package for them, and Pillow has libtiff.
        with Image.open(tiff.filehandle.path) as image:
            image.seek(index)
            return _pixels(image, label)
    room = tiff.filehandle.size * (MAX_DEFLATE_RATIO if page.compression in _DEFLATE else 1)
    check_enough(room, page.size * page.bitspersample // 8)
    pixels = page.asarray()
    if page.photometric == tifffile.PHOTOMETRIC.PALETTE and not label:
        pixels = (page.colormap.T >> 8).astype(np.uint8)[pixels]
    pixels = to_grey(np.moveaxis(pixels, 0, -1) if page.axes.startswith("S") else np.atleast_3d(pixels), label=label)
    if page.photometric == tifffile.PHOTOMETRIC.MINISWHITE and not label:
        pixels = ~pixels
    return pixels.astype(np.uint8) if pixels.dtype == bool else pixels


def _imagej_zooms(imagej: dict[str, Any], page: Any) -> Zooms:
    """Only a calibration counts. A resolution without one is meant for printers."""
    unit = imagej.get("unit")
    steps = (*(1 / count for count in page.resolution), imagej.get("spacing"))
    units = (unit, imagej.get("yunit", unit), imagej.get("zunit", unit))
    return tuple(_in_mm(step, unit) for step, unit in zip(steps, units, strict=True))


def _ome_zooms(xml: str) -> Zooms:
    fields = dict(re.findall(r'PhysicalSize(\w+)="([^"]*)"', xml))
    return tuple(_in_mm(fields.get(axis), fields.get(f"{axis}Unit", "um")) for axis in "XYZ")


def _in_mm(step: Any, unit: str | None) -> float | None:
    scale = mm_per_unit(unit)
    return float(step) * scale if step and scale else None
