"""Volumes, heights and areas of the classes in a mask."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from monai_ext.errors import UserError
from monai_ext.measure import etdrs
from monai_ext.measure.eyes import Eye
from monai_ext.volume import Volume

_NL_PER_MM3 = _UM_PER_MM = 1000
_FULLY_SCANNED = 0.995
"""A nominal 6 mm scan can fall a few um short of the 6 mm circle."""


@dataclass(frozen=True)
class EnFace:
    """Where the A-scans and B-scans of a raster lie, in mm from the centre of the ETDRS grid.

    Attributes:
        x: of each A-scan.
        y: of each B-scan.
        x_edges: of the cells that the A-scans stand for.
        y_edges: of the slabs that the B-scans stand for.
    """

    x: np.ndarray
    y: np.ndarray
    x_edges: np.ndarray
    y_edges: np.ndarray

    @classmethod
    def of(cls, volume: Volume, fovea: tuple[float, float] | None) -> "EnFace | None":
        """Centred on the `fovea` (A-scan, B-scan), or else on the scan. None without a raster."""
        widths = volume.bscan_widths
        if widths is None:
            return None
        ascans, _, bscans = volume.voxels.shape
        x_edges = np.arange(ascans + 1) * volume.spacing.lateral
        y_edges = np.concatenate([[0], np.cumsum(widths)])
        x = x_edges[:-1] + volume.spacing.lateral / 2
        y = y_edges[:-1] + widths / 2
        if volume.positions is not None:
            y = volume.positions - volume.positions[0] + widths[0] / 2
        if fovea is None:
            x0, y0 = (x[0] + x[-1]) / 2, (y[0] + y[-1]) / 2
        elif fovea[0] <= ascans - 1 and fovea[1] <= bscans - 1:
            x0, y0 = np.interp(fovea[0], range(ascans), x), np.interp(fovea[1], range(bscans), y)
        else:
            raise UserError(
                f"{volume.path}: the fovea {fovea[0]:g},{fovea[1]:g} lies outside the scan. "
                f"Give an A-scan from 0 to {ascans - 1} and a B-scan from 0 to {bscans - 1}."
            )
        return cls(x - x0, y - y0, x_edges - x0, y_edges - y0)


class Measurements:
    """The figures of one scan. Lists and the first axis of arrays run over the classes without the background.

    Args:
        mask: class indices, (A-scan, depth, B-scan), on the grid of `volume`.
        class_count: with the background.

    Attributes:
        heights: (class, B-scan, A-scan), in mm: the class's voxels along each A-scan, whether they touch or not.
        areas: (class, B-scan), in mm2.
        sectors: the name of each field of the grid, where the laterality is known.
    """

    def __init__(self, volume: Volume, mask: np.ndarray, class_count: int, eye: Eye) -> None:
        if mask.shape != volume.voxels.shape:
            raise ValueError(f"A mask of shape {mask.shape} does not fit a volume of shape {volume.voxels.shape}.")
        self.volume, self.eye = volume, eye
        self.en_face = EnFace.of(volume, eye.fovea)
        self.heights = _count_along_depth(mask, class_count) * volume.spacing.axial
        self.areas = self.heights.sum(axis=2) * volume.spacing.lateral
        self.laterality = volume.laterality or eye.laterality
        self.first_bscan = volume.first_bscan or eye.first_bscan or "superior"
        self.sectors = etdrs.sector_names(self.laterality, self.first_bscan) if self.laterality else None

    def of_scan(self) -> dict[str, Any]:
        """What all classes share, by column of `volumes.csv`."""
        figures: dict[str, Any] = {
            "pattern": self.volume.pattern,
            "bscans": self.areas.shape[1],
            "laterality": self.laterality,
        }
        if self.en_face:
            ascan, bscan = (np.interp(0, places, range(len(places))) for places in (self.en_face.x, self.en_face.y))
            figures |= {
                "centre": "fovea" if self.eye.fovea else "scan",
                "centre_ascan": _rounded(ascan),
                "centre_bscan": _rounded(bscan),
                "first_bscan": self.first_bscan if self.sectors else self.volume.first_bscan or self.eye.first_bscan,
                **{f"coverage_{diameter}mm": share for diameter, share in self._coverage.items()},
            }
        return figures

    def of_classes(self) -> list[dict[str, Any]]:
        """By column of `volumes.csv`. What cannot be measured is absent or None, never zero."""
        return [
            {
                "bscans_with_class": int(np.count_nonzero(areas)),
                "max_area_mm2": _rounded(areas.max()),
                "areas_mm2": [_rounded(area) for area in areas],
                **(self._volumes(heights, self.en_face) if self.en_face else {}),
            }
            for heights, areas in zip(self.heights, self.areas, strict=True)
        ]

    def notes(self) -> list[str]:
        """What a reader must know to interpret the figures."""
        if not self.en_face:
            return ["These B-scans do not form a raster, so they have areas but no volume."]
        notes = []
        if partial := [f"{d} mm ({share:.0%})" for d, share in self._coverage.items() if share < _FULLY_SCANNED]:
            notes.append(f"Circles not fully scanned: {', '.join(partial)}. Their figures cover the scanned part.")
        for used, given in ((self.laterality, self.eye.laterality), (self.first_bscan, self.eye.first_bscan)):
            if given not in (None, used):
                notes.append(f"The file states {used}, which is used in place of {given}.")
        if self.sectors and not (self.volume.first_bscan or self.eye.first_bscan):
            notes.append("B-scan 0 is assumed to be superior. If it is inferior, those sectors are swapped.")
        return notes

    @cached_property
    def _scanned(self) -> np.ndarray:
        """The area in mm2 of each field that the scan covers."""
        assert self.en_face
        return etdrs.integrate(np.ones(self.heights.shape[1:]), self.en_face.x_edges, self.en_face.y_edges)

    @property
    def _coverage(self) -> dict[int, float]:
        return {
            diameter: round(float(self._scanned[fields].sum() / etdrs.field_areas()[fields].sum()), 3)
            for diameter, fields in etdrs.DISCS.items()
        }

    def _volumes(self, heights: np.ndarray, en_face: EnFace) -> dict[str, float | None]:
        total = np.diff(en_face.y_edges) @ heights @ np.diff(en_face.x_edges) * _NL_PER_MM3
        fields = etdrs.integrate(heights, en_face.x_edges, en_face.y_edges) * _NL_PER_MM3
        central = heights[np.hypot(en_face.y[:, None], en_face.x) <= 0.5]
        return {
            "volume_nl": _rounded(total),
            **{f"volume_{diameter}mm_nl": _rounded(fields[disc].sum()) for diameter, disc in etdrs.DISCS.items()},
            "max_height_1mm_um": _rounded(central.max() * _UM_PER_MM) if central.size else None,
            **{
                f"{sector}_nl": _rounded(fields[field]) if self._scanned[field] > 1e-9 else None
                for field, sector in enumerate(self.sectors or ())
            },
        }


def _count_along_depth(mask: np.ndarray, class_count: int) -> np.ndarray:
    """(class, B-scan, A-scan). Masks are mostly background, so only the rows that hold something are compared."""
    counts = np.zeros((class_count - 1, mask.shape[2], mask.shape[0]), dtype=np.int32)
    for bscan, plane in enumerate(mask.T):
        largest = plane.max(axis=1)
        rows = plane[largest > 0]
        for index in range(1, min(class_count, int(largest.max()) + 1)):
            counts[index - 1, bscan] = (rows == index).sum(axis=0, dtype=np.int32)
    return counts


def _rounded(value: float) -> float:
    return float(f"{value:.6g}")
