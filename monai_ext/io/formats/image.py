"""What a format's reader hands over."""

from dataclasses import dataclass, field

import numpy as np

from monai_ext.findings import Finding
from monai_ext.io.formats.layout import Layout
from monai_ext.volume import FileGrid, Laterality

Zooms = tuple[float | None, ...]


@dataclass(frozen=True)
class FileImage:
    """An image as its file stores it.

    Attributes:
        array: three axes, the one that runs fastest in the file first. `read_channels` adds a fourth.
        zooms: voxel size in mm along each axis, None where the file does not state it.
        grid: where viewers place the file, or None if they cannot open it.
        bscans_last: whether the format says that the last axis counts B-scans.
        axes_known: whether the format also says that the axes are (A-scan, depth, B-scan).
        flipped: whether the file says that each of those runs backwards.
        upright: whether the format fixes which way is up, so that no guess may overrule it.
        names: the file stem of each B-scan, where each has a file of its own.
    """

    array: np.ndarray
    zooms: Zooms = (None, None, None)
    grid: FileGrid | None = None
    bscans_last: bool = True
    axes_known: bool = False
    flipped: tuple[bool, bool, bool] = (False, False, False)
    upright: bool = False
    layout: Layout = field(default_factory=Layout)
    laterality: Laterality | None = None
    device: str | None = None
    names: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()


def parse_laterality(text: str | None) -> Laterality | None:
    eyes: dict[str, Laterality] = {"R": "OD", "OD": "OD", "L": "OS", "OS": "OS"}
    return eyes.get((text or "").strip("\0 ").upper())
