"""All figures of one segmented scan."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from monai_ext.anatomy.surfaces import Surfaces
from monai_ext.classes import Classes, usual_name
from monai_ext.errors import UserError
from monai_ext.findings import Finding
from monai_ext.measure import etdrs
from monai_ext.measure.coverage import Coverage
from monai_ext.measure.en_face import EnFace
from monai_ext.measure.eyes import Eye
from monai_ext.measure.fovea import CERTAIN_MM, Fovea, find_fovea
from monai_ext.measure.fovea_cues import Cues, find_cues
from monai_ext.measure.lesions import VolumeGauge, Volumes, bscan_areas, count_along_depth
from monai_ext.measure.sides import Sides
from monai_ext.measure.thickness import field_means, macular_volume, thickness_map
from monai_ext.measure.wet import WetThreshold, is_fluid, verdict
from monai_ext.volume import NL_PER_MM3, UM_PER_MM, Volume

_THICKNESS_COLUMNS = {sector: f"thickness_{sector}_um" for sector in etdrs.SECTORS} | {"central": "cst_um"}
_COVERAGE_COLUMNS = tuple(f"coverage_{diameter}mm" for diameter in etdrs.DISCS)

SCAN_COLUMNS = (
    *("wet", "fluid_nl", "fluid_1mm_nl", "fluid_max_area_mm2"),
    *_THICKNESS_COLUMNS.values(),
    *("macular_volume_mm3", "foveal_thickness_um", "fovea_ascan", "fovea_bscan", "fovea_uncertainty_mm", "centre"),
    *_COVERAGE_COLUMNS,
    *("pattern", "bscans", "laterality", "first_bscan"),
)
CLASS_COLUMNS = (
    "volume_nl",
    *(f"volume_{diameter}mm_nl" for diameter in etdrs.DISCS),
    "max_height_1mm_um",
    *(f"{sector}_nl" for sector in etdrs.SECTORS),
    *("max_area_mm2", "bscans_with_class", "bscans", "pattern", "laterality", "first_bscan"),
    *("centre", "centre_ascan", "centre_bscan"),
    *_COVERAGE_COLUMNS,
)

_UNDER_THE_RETINA = ("SRF", "PED", "SHRM")
_FULLY_MEASURED = 0.995
"""A nominal 6 mm scan can fall a few um short of the 6 mm circle."""

_FOVEA_UNCERTAIN = Finding(
    "fovea uncertain", "The circles and sectors lie on a guess of the fovea. If that is wrong, state its place."
)
_NO_FOVEA = Finding(
    "fovea uncertain",
    "No place is clearly the fovea, which may lie outside the scan. The circles and sectors lie on the scan's centre. "
    "If the scan shows the fovea, state its place.",
)
_FOVEA_OUTSIDE = Finding(
    "fovea outside", "The fovea is at or beyond the scan's edge, so circles and sectors are empty."
)
_WITHHELD = Finding("figures withheld", "Part of the retina is unmeasured, so the figures that depend on it are empty.")


class Measurements:
    """The figures of one scan. Lists and the first axis of arrays run over the classes without the background.

    Args:
        mask: class indices, (A-scan, depth, B-scan), on the grid of `volume`.
        eye: what the user has stated.
        surfaces: without them there is no thickness, and the fovea is not sought.

    Attributes:
        heights: (class, B-scan, A-scan), in mm: the class's voxels along each A-scan, whether they touch or not.
        areas: (class, B-scan), in mm2, of all that the mask holds.
        measured: (B-scan, A-scan), whether the whole retina can be seen.
        thickness: (B-scan, A-scan), in mm, and NaN where it is not measured.
        fovea: as stated, or else the best guess, which may not be good enough to be used.
        centre: what the grid lies on: the stated `fovea`, the one that was `found`, or the `scan`'s centre.
        en_face: from that centre; None without a raster.
        sectors: the name of each field of the grid whose side is known; None if no side is.
    """

    def __init__(
        self,
        volume: Volume,
        mask: np.ndarray,
        classes: Classes,
        eye: Eye,
        surfaces: Surfaces | None = None,
        wet: WetThreshold | None = None,
    ) -> None:
        if mask.shape != volume.voxels.shape:
            raise ValueError(f"A mask of shape {mask.shape} does not fit a volume of shape {volume.voxels.shape}.")
        self.volume, self.eye, self.class_names = volume, eye, classes.names[1:]
        self._wet = wet or WetThreshold()
        self._coverage = Coverage(volume)
        self.measured = self._coverage.measured
        self.heights = count_along_depth(mask, len(classes)) * volume.spacing.axial
        self.areas = self.heights.sum(axis=2) * volume.spacing.lateral
        self.thickness = None if surfaces is None else thickness_map(surfaces, volume.spacing.axial, self._coverage)
        self.sides = Sides(volume, eye)
        self.sectors = self.sides.sectors

        self.fovea = _stated_fovea(volume, eye)
        self.centre = "fovea" if self.fovea else "scan"
        if self.fovea is None and surfaces is not None and self.measured.any() and volume.pattern != "circle":
            self.fovea = find_fovea(volume, self.fovea_cues(surfaces))
            if self.fovea.is_found:
                self.centre = "found"
        self.en_face, self._origin = EnFace.of(volume), (0.0, 0.0)
        if self.en_face and self._used_fovea:
            self._origin = self.en_face.place(self._used_fovea.ascan, self._used_fovea.bscan)
            self.en_face = self.en_face.moved_to(*self._origin)

    def fovea_cues(self, surfaces: Surfaces) -> Cues:
        is_under = np.array([usual_name(name) in _UNDER_THE_RETINA for name in self.class_names], dtype=bool)
        is_within = np.array([is_fluid(name) for name in self.class_names], dtype=bool) & ~is_under
        fluid, lift = self.heights[is_within].sum(axis=0), self.heights[is_under].sum(axis=0)
        return find_cues(self.volume, surfaces, self._coverage, fluid, lift)

    def of_scan(self) -> dict[str, Any]:
        """What all classes share, by column. What cannot be measured is absent or None, never zero."""
        return dict(self._scan_figures)

    def of_classes(self) -> list[dict[str, Any]]:
        """The figures of each class, likewise."""
        return [dict(figures) for figures in self._class_figures]

    def notes(self) -> list[str]:
        """Routine remarks that a reader needs to interpret the figures."""
        if not self.en_face:
            return ["These B-scans do not form a raster, so they have areas but no volume."]
        notes = []
        if partial := [f"{d} mm ({share:.0%})" for d, share in self._shares.items() if share < _FULLY_MEASURED]:
            notes.append(f"Circles not fully measured: {', '.join(partial)}. Their volumes cover the measured part.")
        return notes + self.sides.notes()

    def findings(self) -> list[Finding]:
        """The reasons to review the scan that measuring it has shown."""
        findings = self.sides.findings()
        if self._misses_fovea:
            findings.append(_FOVEA_OUTSIDE)
        elif self.en_face and self.fovea and not self.fovea.is_found:
            findings.append(_NO_FOVEA)
        elif self.en_face and self.fovea and self.fovea.uncertainty_mm > CERTAIN_MM:
            findings.append(_FOVEA_UNCERTAIN)
        headline = ("volume_nl", "volume_1mm_nl") if self.en_face else ("max_area_mm2",)
        if any(figures.get(column, 0) is None for figures in self._class_figures for column in headline):
            findings.append(_WITHHELD)
        return findings

    @property
    def _misses_fovea(self) -> bool:
        """The grid then lies on the scan's centre only to be drawn, and has no figures."""
        return self.fovea is not None and self.fovea.is_outside

    @property
    def _used_fovea(self) -> Fovea | None:
        return None if self.centre == "scan" else self.fovea

    @cached_property
    def _grid(self) -> etdrs.Grid:
        assert self.en_face
        return etdrs.Grid(self.en_face)

    @cached_property
    def _gauge(self) -> VolumeGauge:
        return VolumeGauge(self._grid, self._coverage)

    @property
    def _shares(self) -> dict[int, float]:
        return {diameter: round(share, 3) for diameter, share in self._gauge.shares.items()}

    @cached_property
    def _scan_figures(self) -> dict[str, Any]:
        figures = {
            "pattern": self.volume.pattern,
            "bscans": self.areas.shape[1],
            "laterality": self.sides.laterality,
            "first_bscan": self.sides.first_bscan,
            "device": self.volume.device,
            "turned": self.volume.turned,
            **self._fovea_figures(),
        }
        if fluid := [index for index, name in enumerate(self.class_names) if is_fluid(name)]:
            of_fluid = self._lesion_figures(self.heights[fluid].sum(axis=0))
            figures["wet"], figures["wet_from"] = of_fluid["wet"], self._wet.nl if self.en_face else self._wet.mm2
            figures["fluid_nl"], figures["fluid_1mm_nl"] = of_fluid.get("volume_nl"), of_fluid.get("volume_1mm_nl")
            figures["fluid_max_area_mm2"] = of_fluid["max_area_mm2"]
        if self.en_face:
            ascan, bscan = self.en_face.indices(0, 0)
            figures |= {"centre": self.centre, "centre_ascan": rounded(ascan), "centre_bscan": rounded(bscan)}
            figures["scan_centre_mm"] = [-place for place in self._origin]
            figures |= dict(zip(_COVERAGE_COLUMNS, self._shares.values(), strict=True))
        if self.en_face and self.thickness is not None and not self._misses_fovea:
            means = field_means(self.thickness, self._grid, self._coverage)
            microns = [rounded(mean * UM_PER_MM, 4) for mean in means]
            figures |= {_THICKNESS_COLUMNS[sector]: value for sector, value in self._by_sector(microns).items()}
            figures |= {"field_thickness_um": microns, "macular_volume_mm3": rounded(macular_volume(means), 4)}
        return figures

    def _fovea_figures(self) -> dict[str, Any]:
        figures: dict[str, Any] = {}
        if self.fovea and not self.eye.fovea and math.isfinite(self.fovea.uncertainty_mm):
            figures["fovea_uncertainty_mm"] = round(self.fovea.uncertainty_mm, 3)
        if fovea := self._used_fovea:
            figures |= {"fovea_ascan": rounded(fovea.ascan), "fovea_bscan": rounded(fovea.bscan)}
            if self.thickness is not None:
                at_fovea = self.thickness[round(fovea.bscan), round(fovea.ascan)]
                figures["foveal_thickness_um"] = rounded(at_fovea * UM_PER_MM, 4)
        return figures

    @cached_property
    def _class_figures(self) -> list[dict[str, Any]]:
        return [self._lesion_figures(heights) for heights in self.heights]

    def _lesion_figures(self, heights: np.ndarray) -> dict[str, Any]:
        lateral = self.volume.spacing.lateral
        centre = self._used_fovea.ascan if self._used_fovea else np.flatnonzero(self._coverage.scanned[0]).mean()
        areas = bscan_areas(heights, self._coverage, lateral, centre)
        figures: dict[str, Any] = {"areas_mm2": [rounded(area) for area in areas]}
        seen = np.where(self.measured, heights, 0)
        if self.en_face:
            volumes = self._gauge(heights)
            is_complete = volumes.total is not None
            amount = self.en_face.integrate(heights if is_complete else seen) * NL_PER_MM3
            figures |= {"wet": verdict(amount, self._wet.nl, is_complete), **self._volume_figures(volumes)}
        else:
            is_complete = None not in areas
            amount = (heights if is_complete else seen).sum(axis=1).max() * lateral
            figures["wet"] = verdict(amount, self._wet.mm2, is_complete)
        figures["max_area_mm2"] = rounded(heights.sum(axis=1).max() * lateral) if is_complete else None
        figures["bscans_with_class"] = int(heights.any(axis=1).sum()) if is_complete else None
        return figures

    def _volume_figures(self, volumes: Volumes) -> dict[str, Any]:
        if self._misses_fovea:
            return {"volume_nl": rounded(volumes.total)}
        fields = [rounded(field) for field in volumes.fields]
        return {
            "volume_nl": rounded(volumes.total),
            **{f"volume_{diameter}mm_nl": rounded(disc) for diameter, disc in volumes.discs.items()},
            "max_height_1mm_um": rounded(volumes.central_height_um),
            **{f"{sector}_nl": value for sector, value in self._by_sector(fields).items()},
            "field_nl": fields,
        }

    def _by_sector(self, fields: Sequence[float | None]) -> dict[str, float | None]:
        return {sector: value for sector, value in zip(self.sectors or ["central"], fields, strict=False) if sector}


def rounded(value: float | None, digits: int = 6) -> float | None:
    """A figure as the tables give it, to so many significant digits. NaN becomes None."""
    return None if value is None or math.isnan(value) else float(f"{value:.{digits}g}")


def _stated_fovea(volume: Volume, eye: Eye) -> Fovea | None:
    if eye.fovea is None:
        return None
    (ascan, bscan), (ascans, _, bscans) = eye.fovea, volume.voxels.shape
    if not (0 <= ascan <= ascans - 1 and 0 <= bscan <= bscans - 1):
        raise UserError(
            f"{volume.path}: the fovea {ascan:g},{bscan:g} lies outside the scan. "
            f"Give an A-scan from 0 to {ascans - 1} and a B-scan from 0 to {bscans - 1}."
        )
    return Fovea(ascan, bscan, uncertainty_mm=0)
