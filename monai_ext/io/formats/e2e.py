"""Heidelberg .e2e: a chain of directories that point to records. `visit.e2e/series2` names the second OCT series."""

import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import BinaryIO

import numpy as np

from monai_ext.io.bad_files import EXPORT_AGAIN, BadFile, check_count, check_enough, check_shape, read_fields
from monai_ext.io.formats.heidelberg import DEVICE, scan_layout, to_display
from monai_ext.io.formats.image import FileImage, parse_laterality

# An export of several volumes has a preamble, and its positions count from the end of that.
_PREAMBLE, _PREAMBLE_SIZE = b"E2EMultipleVolumeFile", 64
_MAIN_DIRECTORY = 36
_RECORD_HEADER_SIZE = 60
_DIRECTORY = np.dtype(
    [("magic", "S12"), ("_0", "V24"), ("entries", "<u4"), ("current", "<u4"), ("previous", "<u4"), ("_1", "V4")]
)
_ENTRY = np.dtype(
    [
        *[("_0", "V4"), ("start", "<u4"), ("size", "<u4"), ("_1", "V4"), ("series", "<i4", 3), ("slice", "<i4")],
        *[("_2", "V4"), ("type", "<u4"), ("_3", "V4")],
    ]
)
_GEOMETRY = np.dtype(
    [
        *[("_0", "V4"), ("depth", "<u4"), ("width", "<u4"), ("line", "<f4", (2, 2)), ("_1", "V8"), ("axial", "<f4")],
        *[("_2", "V24"), ("count", "<u4"), ("index", "<u4"), ("pattern", "<u4")],
    ]
)
_IMAGE = np.dtype([("_0", "V4"), ("type", "<u4"), ("_1", "V4"), ("depth", "<u4"), ("width", "<u4")])
_EYE = np.dtype([("_0", "V14"), ("side", "S1")])
_IMAGE_RECORD, _GEOMETRY_RECORD, _EYE_RECORD = 0x40000000, 10004, 11
_BSCAN_IMAGE = 0x02200201


@dataclass
class _Series:
    """Where the records of a series start, by the number of their B-scan."""

    geometry: dict[int, int] = field(default_factory=dict)
    images: dict[int, list[int]] = field(default_factory=lambda: defaultdict(list))
    eye: int | None = None


def split(path: Path) -> tuple[Path, int | None]:
    """The file behind `path`, and the number of the series if it names one."""
    named = re.fullmatch(r"series(\d+)", path.name)
    return (path.parent, int(named[1])) if named and path.parent.is_file() else (path, None)


def list_series(path: Path) -> list[Path]:
    """One path for each OCT series, or the file's own if there are not several."""
    with path.open("rb") as file:
        count = len(_find_series(file))
    return [path / f"series{number}" for number in range(1, count + 1)] if count > 1 else [path]


def read(path: Path) -> FileImage:
    path, number = split(path)
    with path.open("rb") as file:
        found = _find_series(file)
        if not found:
            raise BadFile("holds no OCT series; it may hold fundus images only. Export the OCT scan.")
        if (number is None and len(found) > 1) or (number is not None and not 1 <= number <= len(found)):
            raise BadFile(f"holds {len(found)} OCT series. Name one: {path.name}/series1 to series{len(found)}.")
        return _read_series(file, found[(number or 1) - 1], path.stat().st_size)


@cache
def grey_levels() -> np.ndarray:
    """The display value of each 16-bit pixel, which is a float of six exponent and ten mantissa bits."""
    codes = np.arange(2**16)
    return to_display((1 + (codes & 1023) / 1024) * 2.0 ** ((codes >> 10) - 63))


def _find_series(file: BinaryIO) -> list[_Series]:
    """The OCT series, in the order in which the file first names them."""
    base = _PREAMBLE_SIZE if file.read(len(_PREAMBLE)) == _PREAMBLE else 0
    main = _read_directory(file, base + _MAIN_DIRECTORY, b"MDbMDir")
    directories: dict[int, np.ndarray] = {}
    # It points to the last directory, and each to the one before. The first follows it.
    position = int(main["current"]) or _MAIN_DIRECTORY + _DIRECTORY.itemsize
    while position and position not in directories:
        directory = _read_directory(file, base + position, b"MDbDir")
        directories[position] = read_fields(file, _ENTRY, count=int(directory["entries"]))
        position = int(directory["previous"])

    found: dict[tuple[int, ...], _Series] = defaultdict(_Series)
    for entries in reversed(directories.values()):
        for entry in entries[entries["start"] > 0]:
            series, start = found[tuple(entry["series"])], base + int(entry["start"]) + _RECORD_HEADER_SIZE
            if entry["type"] == _GEOMETRY_RECORD:
                series.geometry[int(entry["slice"])] = start
            elif entry["type"] == _IMAGE_RECORD:
                series.images[int(entry["slice"])].append(start)
            elif entry["type"] == _EYE_RECORD:
                series.eye = start
    return [series for series in found.values() if series.geometry]


def _read_directory(file: BinaryIO, position: int, magic: bytes) -> np.void:
    directory = read_fields(file, _DIRECTORY, at=position)[0]
    if not directory["magic"].startswith(magic):
        raise BadFile(f"is damaged, or no E2E file. {EXPORT_AGAIN}")
    return directory


def _read_series(file: BinaryIO, series: _Series, file_size: int) -> FileImage:
    numbers = sorted(series.geometry)
    geometry = np.concatenate([read_fields(file, _GEOMETRY, at=series.geometry[number]) for number in numbers])
    first = geometry[0]
    width, depth, count = check_shape((first["width"], first["depth"], len(numbers)))
    check_enough(file_size, 2 * width * depth * count)
    # Each B-scan of a line or circle series counts only itself.
    if first["count"] > 1:
        check_count(count, int(first["count"]))

    array = np.empty((count, depth, width), np.uint8)
    for index, number in enumerate(numbers):
        array[index] = _read_bscan(file, series.images[number], (depth, width))
    layout = scan_layout(int(first["pattern"]), geometry["line"].astype(float))
    if layout.first_bscan:
        # The direction of this file's y axis is not documented, but Spectralis stores the inferior B-scan first.
        layout = replace(layout, first_bscan="inferior")
    side = None if series.eye is None else read_fields(file, _EYE, at=series.eye)[0]["side"].decode("latin-1")
    return FileImage(
        array.T,
        # The other two are stored in degrees, and millimetres per degree depend on the eye.
        (None, float(first["axial"]), None),
        axes_known=True,
        upright=True,
        layout=layout,
        laterality=parse_laterality(side),
        device=DEVICE,
    )


def _read_bscan(file: BinaryIO, starts: list[int], shape: tuple[int, int]) -> np.ndarray:
    for start in starts:
        image = read_fields(file, _IMAGE, at=start)[0]
        if image["type"] == _BSCAN_IMAGE and (image["depth"], image["width"]) == shape:
            return grey_levels()[read_fields(file, np.dtype("<u2"), count=shape[0] * shape[1])].reshape(shape)
    raise BadFile(f"lacks the pixels of a B-scan that it lists. {EXPORT_AGAIN}")
