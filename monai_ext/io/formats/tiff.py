"""TIFF stacks and their calibration, through tifffile."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from monai_ext.io.bad_files import (
    EXPORT_AGAIN,
    MAX_DEFLATE_RATIO,
    BadFile,
    check_count,
    check_enough,
    check_shape,
    decoding,
)
from monai_ext.io.formats.image import Zooms
from monai_ext.io.formats.page import Page, read_page
from monai_ext.io.formats.units import mm_per_unit

SUFFIXES = (".tif", ".tiff")
_DEFLATE = (tifffile.COMPRESSION.DEFLATE, tifffile.COMPRESSION.ADOBE_DEFLATE)


class Stack:
    """The pages of an open TIFF file."""

    def __init__(self, path: Path, tiff: Any) -> None:
        self._path, self._tiff = path, tiff
        with decoding():
            self._first = tiff.pages.first
            self._imagej = tiff.imagej_metadata or {}
            directories, claimed = len(tiff.pages), int(self._imagej.get("images", len(tiff.pages)))
            size = (int(self._first.imagewidth), int(self._first.imagelength))
            channels = int(self._imagej.get("channels", 1))
            # ImageJ writes large stacks with a directory for the first page alone, and the others right behind it.
            self._one_directory = directories == 1 and claimed > 1 and self._first.is_final
            tiff.filehandle.seek(tiff.pages.next_page_offset)
            ends = tiff.filehandle.read(tiff.tiff.offsetsize) == bytes(tiff.tiff.offsetsize)
        self.count = check_shape((*size, claimed))[2]
        if channels > 1 and "slices" in self._imagej:
            raise BadFile("has several channels. Save the OCT intensity alone.")
        if self._one_directory:
            check_enough(tiff.filehandle.size - self._first.dataoffsets[0], self._first.nbytes * claimed)
        else:
            check_count(directories, claimed)
        # A TIFF cut short reads as a shorter stack, unless its last page is seen to point to a further one.
        if not ends:
            raise BadFile(f"is truncated after page {directories}. {EXPORT_AGAIN}")

    def page(self, index: int) -> Page:
        with decoding():
            page = self._first if self._one_directory else self._tiff.pages[index]
            if page.compression != tifffile.COMPRESSION.NONE and page.compression not in _DEFLATE:
                # LZW and JPEG: tifffile needs a large extra package for them, and Pillow has libtiff.
                return read_page(self._path, index)
            room = self._tiff.filehandle.size * (MAX_DEFLATE_RATIO if page.compression in _DEFLATE else 1)
            check_enough(room, page.size * page.bitspersample // 8)
            if self._one_directory:
                kind = np.dtype(self._tiff.byteorder + page.dtype.char)
                start = page.dataoffsets[0] + index * page.nbytes
                pixels = np.fromfile(self._path, kind, page.size, offset=start).astype(page.dtype).reshape(page.shape)
            else:
                pixels = page.asarray()
            pixels = np.moveaxis(pixels, 0, -1) if page.axes.startswith("S") else np.atleast_3d(pixels)
            indexed = page.photometric == tifffile.PHOTOMETRIC.PALETTE
            return Page(
                pixels.astype(np.uint8) if pixels.dtype == bool else pixels,
                palette=(page.colormap.T >> 8).astype(np.uint8) if indexed else None,
                white_is_zero=page.photometric == tifffile.PHOTOMETRIC.MINISWHITE and pixels.dtype.kind != "f",
                orientation=int(page.tags.valueof("Orientation", 1)),
            )

    def zooms(self) -> Zooms:
        """Only a calibration counts. A resolution without one is meant for printers."""
        with decoding():
            if xml := self._tiff.ome_metadata:
                fields = dict(re.findall(r'PhysicalSize(\w+)="([^"]*)"', xml))
                return tuple(_in_mm(fields.get(axis), fields.get(f"{axis}Unit", "um")) for axis in "XYZ")
            if not (unit := self._imagej.get("unit")):
                return (None, None, None)
            steps = (*(1 / count for count in self._first.resolution), self._imagej.get("spacing"))
            units = (unit, self._imagej.get("yunit", unit), self._imagej.get("zunit", unit))
            return tuple(_in_mm(step, unit) for step, unit in zip(steps, units, strict=True))


@contextmanager
def open_stack(path: Path) -> Iterator[Stack]:
    with decoding():
        tiff = tifffile.TiffFile(path)
    with tiff:
        yield Stack(path, tiff)


def is_stack(path: Path) -> bool:
    """Whether the file has several pages. A damaged one has not, and reading reports it."""
    try:
        with open_stack(path) as stack:
            return stack.count > 1
    except (BadFile, OSError):
        return False


def _in_mm(step: Any, unit: str | None) -> float | None:
    scale = mm_per_unit(unit)
    return float(step) * scale if step and scale else None
