"""Zeiss Cirrus scans (.img). They have no header: the length gives the shape, and the name gives the rest."""

import math
import re
from pathlib import Path

import numpy as np

from monai_ext.io.bad_files import EXPORT_AGAIN, BadFile
from monai_ext.io.formats.image import FileImage, Zooms, parse_laterality
from monai_ext.io.formats.layout import Layout

_DEPTH, _DEPTH_MM = 1024, 2
_MACULAR_CUBE_MM = 6
_CUBES = [(512, _DEPTH, 128), *((side, _DEPTH, side) for side in (200, 245, 350))]
_HD_LINES = [(4096, _DEPTH, 5), *((1024, _DEPTH, count) for count in (1, 5, 10, 12, 21))]
_SHAPES = {math.prod(shape): shape for shape in _CUBES + _HD_LINES}
# By the number of B-scans. The operator may have turned any of them.
_HD_LAYOUTS = {10: Layout("line"), 12: Layout("radial")}


def why_no_scan(path: Path) -> str | None:
    """Why a file of a Cirrus export is not its structural scan, or None if it may be."""
    if re.search(r"flow.?cube", path.stem, re.IGNORECASE):
        return "is the flow volume of an angiography. Fluid is measured in the structural one, *_cube_z.img."
    if re.search(r"_(hidef|lslo|iris|noise)$", path.stem, re.IGNORECASE) and _shape(path) not in _CUBES:
        return "is one of the further pictures of a Cirrus export. The scan is the file *_cube_z.img."
    return None


def corrected_version(path: Path) -> Path | None:
    """The `_cube_z` file beside a `_cube_raw` one: the same acquisition, with its axial motion corrected."""
    other = path.with_name(re.sub(r"(?<=_cube_)raw(?=\.img$)", "z", path.name, flags=re.IGNORECASE))
    return other if other != path and other.is_file() else None


def read(path: Path) -> FileImage:
    if reason := why_no_scan(path):
        raise BadFile(reason)
    if (shape := _shape(path)) is None:
        raise BadFile(
            f"is truncated or no Cirrus scan: no known protocol has {path.stat().st_size:,} bytes. {EXPORT_AGAIN} "
            "If it is whole, put its A-scans and B-scans into its name, as in 512x32, or its .hdr file beside it."
        )
    zooms = _zooms(path.name, shape)
    eye = re.search(r"(?<![a-z])O[DS](?![a-z])", path.stem, re.IGNORECASE)
    return FileImage(
        np.fromfile(path, np.uint8).reshape(shape, order="F"),
        zooms,
        axes_known=True,
        flipped=(True, True, False),
        upright=True,
        layout=_HD_LAYOUTS.get(shape[2], Layout(turned=True)) if shape in _HD_LINES else Layout(),
        laterality=parse_laterality(eye and eye[0]),
        device="Zeiss Cirrus",
        notes=("The spacing is that of the protocol in the file's name.",) if all(zooms) else (),
    )


def _shape(path: Path) -> tuple[int, int, int] | None:
    """The shape that the name states, else that of a known protocol. None if the file has another length."""
    size = path.stat().st_size
    if named := re.search(r"(?<!\d)(\d{3,4})x(\d{1,4})(?!\d)", path.name, re.IGNORECASE):
        shape = (int(named[1]), _DEPTH, int(named[2]))
        return shape if size == math.prod(shape) else None
    return _SHAPES.get(size)


def _zooms(name: str, shape: tuple[int, int, int]) -> Zooms:
    """Only the name tells a standard protocol from another scan of the same shape."""
    if re.search(r"(macular|disc)[ _-]?cube[ _-]?\d+x\d+", name, re.IGNORECASE):
        width = length = _MACULAR_CUBE_MM
    elif stated := re.search(r"angio\w*\W*(\d\d?)(?: ?mm)? ?x ?(\d\d?) ?mm", name, re.IGNORECASE):
        width, length = int(stated[1]), int(stated[2])
    else:
        return (None, None, None)
    return (width / shape[0], _DEPTH_MM / _DEPTH, length / shape[2])
