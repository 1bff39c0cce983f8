"""PNG, JPEG, BMP and TIFF: single B-scans, TIFF stacks, and stacks of files."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from monai_ext.io.bad_files import BadFile, check_shape, format_shape, part_of_scan
from monai_ext.io.formats import itk, tiff
from monai_ext.io.formats.image import FileImage, Zooms
from monai_ext.io.formats.page import Page, read_page
from monai_ext.volume import FileGrid

SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", *tiff.SUFFIXES)

Convert = Callable[[Page], np.ndarray]
"""Turns a page into (row, column): grey values for a scan, label values for a mask."""


def read(path: Path, convert: Convert = Page.grey) -> FileImage:
    array, zooms, first = _read_pages(path, convert)
    grid = itk.viewer_grid(path)
    if grid is not None and first.orientation != 1:
        # ITK turns a TIFF in its own way, and leaves other pictures as they are stored.
        grid = None if _is_tiff(path) else _as_shown(grid, first)
    return FileImage(array.T, zooms, grid)


def stack(files: Sequence[Path], convert: Convert | None = None) -> np.ndarray:
    """Read one B-scan from each file, as (column, row, file). Only masks may differ in their number type."""
    first = read_bscan(files[0], convert or Page.grey)
    array = np.empty(check_shape((*first.shape[::-1], len(files)))[::-1], first.dtype)
    for index, file in enumerate(files):
        bscan = read_bscan(file, convert or Page.grey) if index else first
        if bscan.shape != first.shape or (bscan.dtype != first.dtype and convert is None):
            sizes = [f"{format_shape(picture.shape[::-1])} {picture.dtype}" for picture in (bscan, first)]
            raise BadFile(f"{file.name} is {sizes[0]}, but {files[0].name} is {sizes[1]}. Keep one scan in a folder.")
        array = array.astype(np.promote_types(array.dtype, bscan.dtype), copy=False)
        array[index] = bscan
    return array.T


def read_bscan(file: Path, convert: Convert = Page.grey) -> np.ndarray:
    """(row, column) of one file among many, whose name every error gives."""
    with part_of_scan(file):
        pages = _read_pages(file, convert)[0]
        if len(pages) > 1:
            raise BadFile("is a stack and not one B-scan. Name the stack itself.")
    return pages[0]


def size_of(path: Path) -> tuple[int, int] | None:
    """Width and height from the header. None if the file is damaged, which reading reports."""
    try:
        with Image.open(path) as image:
            return image.size
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return None


def is_stack(path: Path) -> bool:
    return _is_tiff(path) and tiff.is_stack(path)


def _is_tiff(path: Path) -> bool:
    return path.suffix.lower() in tiff.SUFFIXES


def _read_pages(path: Path, convert: Convert) -> tuple[np.ndarray, Zooms, Page]:
    """(page, row, column) as a viewer shows it, the calibration, and the first page as it is stored."""
    if not _is_tiff(path):
        page = read_page(path)
        return page.as_shown(convert(page))[None], (None, None, None), page
    with tiff.open_stack(path) as stack:
        first = stack.page(0)
        shown = first.as_shown(convert(first))
        array = np.empty((stack.count, *shown.shape), shown.dtype)
        for index in range(stack.count):
            page = stack.page(index) if index else first
            if page.pixels.shape[:2] != first.pixels.shape[:2]:
                raise BadFile(f"its page {index + 1} differs in size from the first. Keep only B-scans in the stack.")
            pixels = first.as_shown(convert(page)) if index else shown
            array = array.astype(np.promote_types(array.dtype, pixels.dtype), copy=False)
            array[index] = pixels
        lateral, axial, gap = stack.zooms()
    return array, (axial, lateral, gap) if first.is_transposed else (lateral, axial, gap), first


def _as_shown(grid: FileGrid, page: Page) -> FileGrid:
    """The grid of the turned picture, in the space of the stored one."""
    indices = np.indices(page.pixels.shape[:2])
    rows, columns = page.as_shown(indices[0]), page.as_shown(indices[1])
    to_stored = np.eye(4)
    for axis, stored in enumerate((columns, rows)):
        to_stored[axis] = [stored[0, 1] - stored[0, 0], stored[1, 0] - stored[0, 0], 0, stored[0, 0]]
    return replace(grid, affine=grid.affine @ to_stored)
