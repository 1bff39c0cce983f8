"""A mask as a folder of PNG pictures, one for each B-scan."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from monai_ext.classes import Classes
from monai_ext.files import atomic_path
from monai_ext.io.orientation import to_file_order
from monai_ext.reports.pictures import class_colour
from monai_ext.volume import Volume


def png_paths(volume: Volume, folder: Path) -> list[Path]:
    """Named like the B-scans' own files, or else numbered from 0 in the order of the scan's file."""
    stems = volume.grid.names or [f"{index:04d}" for index in range(volume.voxels.shape[2])]
    return [folder / f"{stem}.png" for stem in stems]


def write_pngs(mask: np.ndarray, classes: Classes, volume: Volume, folder: Path) -> None:
    """A pixel holds the label value. A palette shows it in the class's colour, unless a value is over 255."""
    grid = volume.grid if volume.grid.axes[2] == 2 else replace(volume.grid, axes=(0, 1, 2))
    colours = {value: class_colour(index) for index, value in enumerate(classes.values)}
    for plane, path in zip(to_file_order(mask, grid).T, png_paths(volume, folder), strict=True):
        picture = Image.fromarray(np.ascontiguousarray(classes.to_values(plane)))
        if picture.mode == "L":
            picture.putpalette([level for value in range(256) for level in colours.get(value, (0, 0, 0))])
        with atomic_path(path) as scratch:
            picture.save(scratch, compress_level=3)
