"""The one volume type that every reader returns."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from monai_ext.findings import Finding

Pattern = Literal["raster", "line", "radial", "circle"]
Laterality = Literal["OD", "OS"]
Side = Literal["superior", "inferior"]
SAME_PLACE_MM = 0.001
NL_PER_MM3 = 1000
UM_PER_MM = 1000


class Spacing(NamedTuple):
    """Voxel size in mm. `bscan` is the mean gap between B-scans, and None where they do not form a raster."""

    lateral: float
    axial: float
    bscan: float | None


@dataclass(frozen=True)
class FileGrid:
    """How a volume lies in its file, so that a mask can be written on exactly that grid.

    Attributes:
        affine: 4 x 4, from the file's voxel indices to RAS coordinates in mm.
        axes: the file's axes that hold (A-scan, depth, B-scan).
        flipped: whether each of (A-scan, depth, B-scan) runs backwards in the file.
        nifti: the geometry fields of a NIfTI header. Tools weigh qform, sform and units differently, so only a copy
            of them overlays the scan in all.
        ignored_unit: mm per unit of a file whose unit ITK does not convert (NRRD).
        order: the file's index of each B-scan, where the file does not store them by position.
        names: the file stem of each B-scan, where each has a file of its own.
    """

    affine: np.ndarray
    axes: tuple[int, int, int] = (0, 1, 2)
    flipped: tuple[bool, bool, bool] = (False, False, False)
    nifti: dict[str, np.ndarray] | None = None
    ignored_unit: float = 1.0
    order: np.ndarray | None = None
    names: tuple[str, ...] = ()


@dataclass(frozen=True)
class Volume:
    """An OCT scan with settled geometry. It holds no patient identifier.

    Attributes:
        voxels: (A-scan, depth, B-scan) of any real type. Once surveyed, upright and on a display scale.
        spacing: always known and plausible; a reader raises rather than guess it.
        path: the file or folder that it was read from.
        grid: the geometry of that file.
        pattern: only a raster has a fluid volume.
        positions: of each B-scan along the slow axis in mm, increasing, where the file states them.
        laterality: right (OD) or left (OS) eye, where the file states it.
        notes: what the reader decided that the user should know, as sentences for a report.
        first_bscan: the side of the fundus on which B-scan 0 lies, where the file states it.
        upright: whether the format fixes which way is up, so that no guess from the picture may overrule it.
        turned: whether the file states that its B-scans do not run from left to right on the fundus.
        device: the maker and the model, where the file states them.
        from_field: whether the lateral and the axial step are a field that the user gave, divided by all pixels of the
            file. That field is really the window's, so these steps grow when a window is found.
        window: the (A-scans, depth) that hold the OCT picture, without margins, frames or a fundus panel.
        measured: (A-scan, B-scan), whether the whole retina can be seen there. None until the scan is surveyed.
        findings: what reading and surveying the scan showed that needs a look.
    """

    voxels: np.ndarray = field(repr=False)
    spacing: Spacing
    path: Path
    grid: FileGrid = field(repr=False)
    pattern: Pattern = "raster"
    positions: np.ndarray | None = field(default=None, repr=False)
    laterality: Laterality | None = None
    notes: tuple[str, ...] = ()
    first_bscan: Side | None = None
    upright: bool = False
    turned: bool = False
    device: str | None = None
    from_field: tuple[bool, bool] = (False, False)
    window: tuple[slice, slice] = field(default_factory=lambda: (slice(None), slice(None)))
    measured: np.ndarray | None = field(default=None, repr=False)
    findings: tuple[Finding, ...] = ()

    @property
    def bscan_widths(self) -> np.ndarray | None:
        """The slab in mm that each B-scan stands for: half the gap to either neighbour. None without a raster."""
        if self.pattern != "raster" or self.spacing.bscan is None:
            return None
        if self.positions is None or len(self.positions) < 2:
            return np.full(self.voxels.shape[2], self.spacing.bscan)
        # Repeated B-scans of one place share its slab.
        place = np.cumsum(np.diff(self.positions, prepend=self.positions[0]) > SAME_PLACE_MM)
        repeats = np.bincount(place)
        if len(repeats) == 1:
            return np.gradient(self.positions)
        return (np.gradient(np.bincount(place, self.positions) / repeats) / repeats)[place]
