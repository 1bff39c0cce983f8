"""The pictures in a prediction folder of format 1, in today's form.

They are coarser, B-scans may be missing, and there are no surfaces. None of that needs the scan to be there still.
"""

import base64
import io
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from monai_ext.reports.own_files import read_stored
from monai_ext.reports.pages.viewer import Picture, bare_picture, runs
from monai_ext.reports.predictions.lock import RECORDS
from monai_ext.reports.predictions.picture_files import pictures_path, write_pictures
from monai_ext.reports.predictions.pictures import map_grid, packed_heights, packed_map
from monai_ext.reports.predictions.records import Record

_LEVELS = 32
"""The level in a stored height map that stands for its `top_um`."""


def old_pictures_path(folder: Path, name: str) -> Path:
    return folder / RECORDS / f"{name}.pictures.json"


def convert_old_pictures(folder: Path, record: Record) -> None:
    """Give a scan today's file of pictures, if it has only one of format 1."""
    name = record["name"]
    if not pictures_path(folder, name).exists() and (stored := read_stored(old_pictures_path(folder, name))):
        bscans = [_convert_bscan(bscan, record) for bscan in sorted(stored["pictures"], key=lambda at: at["index"])]
        maps = stored["maps"] and _convert_maps(stored["maps"], record)
        write_pictures(folder, name, {"bscans": bscans, "maps": maps})


def _convert_bscan(bscan: dict[str, Any], record: Record) -> Picture:
    picture = bare_picture(bscan["grey"], record["shape"], record["spacing"]) | {
        "index": bscan["index"],
        "areas": [figures["areas_mm2"][bscan["index"]] for figures in record["classes"]],
    }
    if bscan["labels"]:
        labels = _open(bscan["labels"]).resize(tuple(picture["size"]), Image.Resampling.NEAREST)
        picture["mask"] = runs(np.asarray(labels).T)
    return picture


def _convert_maps(maps: dict[str, Any], record: Record) -> dict[str, Any]:
    y, (top, bottom) = np.array(maps["y"]), maps["y_edges"]

    def by_bscan(uri: str) -> np.ndarray:
        pixels = np.asarray(_open(uri), dtype=float)
        return pixels[((y - top) / (bottom - top) * len(pixels)).astype(int).clip(0, len(pixels) - 1)]

    heights = [by_bscan(uri) * maps["top_um"] / _LEVELS if uri else np.zeros(0) for uri in maps["thickness"]]
    return map_grid(np.array(maps["x_edges"]), y, np.array([top, *(y[1:] + y[:-1]) / 2, bottom])) | {
        "ascans": [0, record["shape"][0]],
        "intensity": packed_map(by_bscan(maps["projection"])),
        "heights": packed_heights(heights),
    }


def _open(uri: str) -> Image.Image:
    return Image.open(io.BytesIO(base64.b64decode(uri.partition(",")[2])))
