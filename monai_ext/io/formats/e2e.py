"""Heidelberg .e2e, through eyepy. A file may hold several series; `visit.e2e/series2` names the second."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from monai_ext.io.bad_files import EXPORT_AGAIN, BadFile, check_count, check_enough, check_shape, decoding
from monai_ext.io.formats.heidelberg import scan_layout, to_display
from monai_ext.io.formats.image import FileImage, parse_laterality

# The types of record, and of the image record that is a B-scan.
_IMAGE, _GEOMETRY, _EYE = 0x40000000, 10004, 11
_BSCAN = 0x02200201


def split(path: Path) -> tuple[Path, int | None]:
    """The file behind `path`, and the number of the series if it names one."""
    named = re.fullmatch(r"series(\d+)", path.name)
    return (path.parent, int(named[1])) if named and path.parent.is_file() else (path, None)


def list_series(path: Path) -> list[Path]:
    """One path for each OCT series, or the file's own if there are not several."""
    with decoding(), _open(path) as reader:
        count = len(_oct_series(reader))
    return [path / f"series{number}" for number in range(1, count + 1)] if count > 1 else [path]


def read(path: Path, label: bool) -> FileImage:
    file, number = split(path)
    with decoding(), _open(file) as reader:
        found = _oct_series(reader)
        if not found:
            raise BadFile(f"holds no OCT series, or is truncated. {EXPORT_AGAIN}")
        if (number is None and len(found) > 1) or (number is not None and not 1 <= number <= len(found)):
            raise BadFile(f"holds {len(found)} OCT series. Name one: {file.name}/series1 to series{len(found)}.")
        return _read_series(found[(number or 1) - 1], file.stat().st_size)


def _open(path: Path) -> Any:
    from eyepy.io.he.e2e_reader import HeE2eReader

    return HeE2eReader(path)


def _slices(series: Any) -> list[Any]:
    return [part for _, part in sorted(series.slices.items()) if _GEOMETRY in part.folders]


def _oct_series(reader: Any) -> list[Any]:
    return [series for series in reader.series if _slices(series)]


def _read_series(series: Any, file_size: int) -> FileImage:
    from eyepy.io.he.e2e_format import datacontainer_format

    slices = _slices(series)
    metas = [part.get_meta() for part in slices]
    width, depth, count = check_shape((metas[0]["size_x"], metas[0]["size_y"], len(slices)))
    check_enough(file_size, 2 * width * depth * count)
    # Each B-scan of a line or circle series counts only itself.
    if metas[0]["n_bscans"] > 1:
        check_count(count, metas[0]["n_bscans"])

    array = np.empty((count, depth, width), np.uint8)
    for index, part in enumerate(slices):
        # Parsed here, because `folder.data` would keep every B-scan as float64.
        images = []
        for folder in part.folders[_IMAGE]:
            folder.file_object.seek(folder.start)
            images.append(datacontainer_format.parse_stream(folder.file_object).item)
        array[index] = to_display(next(image.data for image in images if image.type == _BSCAN))
    lines = np.array([[meta["start_pos"], meta["end_pos"]] for meta in metas], dtype=float)
    return FileImage(
        array.T,
        # The other two are stored in degrees, and millimetres per degree depend on the eye.
        (None, float(metas[0]["scale_y"]), None),
        axes_known=True,
        upright=True,
        # The direction of this file's y axis is not documented.
        layout=replace(scan_layout(metas[0]["scan_pattern"], lines), first_bscan=None),
        laterality=parse_laterality(series.folders[_EYE][0].data.laterality.name) if _EYE in series.folders else None,
    )
