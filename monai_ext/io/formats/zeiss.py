"""Zeiss Cirrus cubes (.img). They have no header: the length gives the shape, and the name gives the rest."""

import math
import re
from pathlib import Path

import numpy as np

from monai_ext.io.bad_files import EXPORT_AGAIN, BadFile
from monai_ext.io.formats.image import FileImage, parse_laterality

_SHAPES = {math.prod(shape): shape for shape in [(512, 1024, 128), (200, 1024, 200)]}
_FIELD_MM = (6, 2, 6)


def read(path: Path, label: bool) -> FileImage:
    size = path.stat().st_size
    if size not in _SHAPES:
        raise BadFile(f"is truncated or no Cirrus cube: {size:,} bytes fit neither 512x128 nor 200x200. {EXPORT_AGAIN}")
    shape = _SHAPES[size]
    # Only the name tells a standard 6 mm protocol from another scan of the same shape.
    standard = re.search(rf"(macular|disc)[ _-]?cube[ _-]?{shape[0]}x{shape[2]}", path.name, re.IGNORECASE)
    eye = re.search(r"(?<![a-z])O[DS](?![a-z])", path.stem, re.IGNORECASE)
    return FileImage(
        np.fromfile(path, np.uint8).reshape(shape, order="F"),
        tuple(side / count if standard else None for side, count in zip(_FIELD_MM, shape, strict=True)),
        axes_known=True,
        flipped=(True, True, False),
        upright=True,
        laterality=parse_laterality(eye and eye[0]),
        notes=("The spacing is that of the 6 x 6 x 2 mm protocol in the file's name.",) if standard else (),
    )
