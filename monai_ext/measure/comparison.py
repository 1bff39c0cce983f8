"""The change between two scans of one eye."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from monai_ext.classes import match_names
from monai_ext.measure import etdrs, repeatability
from monai_ext.measure.en_face import EnFace
from monai_ext.measure.maps import ScanMaps
from monai_ext.measure.measurements import rounded
from monai_ext.measure.overlay import Overlay
from monai_ext.measure.visits import Visit
from monai_ext.volume import NL_PER_MM3, UM_PER_MM

_SAME_SPACING = 0.1
"""Heidelberg's lateral scale follows the focus, and so varies by a few percent within one protocol."""
_SAME_AXIAL = 0.02
_DEVICE_COLUMNS = ("device", "scanner", "vendor")


@dataclass(frozen=True)
class Result:
    """A scan of a study that has figures.

    Attributes:
        record: its figures by column, with `classes`, `shape`, `spacing` and `model`.
    """

    visit: Visit
    record: Mapping[str, Any]
    maps: ScanMaps


@dataclass(frozen=True)
class ChangeMaps:
    """In mm on the later scan's own grid, and NaN outside the area that both scans cover.

    Attributes:
        thickness: (B-scan, A-scan).
        heights: (class, B-scan, A-scan).
    """

    thickness: np.ndarray
    heights: np.ndarray


@dataclass(frozen=True)
class Comparison:
    """A later scan less an earlier one.

    Attributes:
        notes: why figures are missing, or what else than the eye has changed.
        of_scan: `cst_change_um`, `cst_change_within_repeatability`, `thickness_change_um` and `shared_area_mm2`.
        of_classes: `change_nl` and `change_within_repeatability`, by class name.
        earlier_bscans: for each B-scan of the later scan, the earlier one's at the same place.
    """

    notes: list[str]
    of_scan: dict[str, Any] = field(default_factory=dict)
    of_classes: dict[str, dict[str, Any]] = field(default_factory=dict)
    maps: ChangeMaps | None = None
    earlier_bscans: list[int | None] = field(default_factory=list)


def compare(later: Result, earlier: Result) -> Comparison:
    """Lay the scans on each other by their foveas, and take the differences over the area that both have measured."""
    then = f"visit {earlier.visit.label}"
    if obstacle := _obstacle(later, earlier, then):
        return Comparison([obstacle])
    on_foveas = "scan" not in (later.record["centre"], earlier.record["centre"])
    orders = {later.record["first_bscan"], earlier.record["first_bscan"]}
    places = _places(later, on_foveas)
    overlay = Overlay(places, _places(earlier, on_foveas), reverse=orders == {"superior", "inferior"})

    _, _, shared_area = overlay.difference(*(np.where(scan.maps.measured, 0, np.nan) for scan in (later, earlier)))
    thickness, swelling, area = overlay.difference(later.maps.thickness, earlier.maps.thickness)
    cst_later, cst_earlier = later.record.get("cst_um"), earlier.record.get("cst_um")
    cst_change = None if cst_later is None or cst_earlier is None else round(cst_later - cst_earlier, 1)
    if cst_change is not None and not on_foveas:
        # One of the two figures may be of the fovea, and so of another place than the other.
        cst_change = _central_mean_um(thickness, places)
    of_scan = {
        "cst_change_um": cst_change,
        "cst_change_within_repeatability": repeatability.is_within(cst_change, repeatability.CST_UM),
        "thickness_change_um": round(swelling / area * UM_PER_MM, 1) + 0.0 if area else None,
        "shared_area_mm2": rounded(shared_area, 4),
    }
    of_classes, heights = _compare_classes(later, earlier, overlay)

    notes = []
    if later is not earlier:
        changed = _what_else_changed(later, earlier)
        notes = [f"The {what} differs from that of {then}." for what in changed]
        if "device" in changed and None in orders:
            notes.append("Their B-scans are taken to run in the same order. If they do not, state each first_bscan.")
        if not on_foveas:
            notes.append(f"This scan and {then} are aligned by their centres, as a fovea is not known.")
        if earlier.record["status"] == "review":
            notes.append(f"The scan of {then} needs a look ({', '.join(earlier.record['reasons'])}).")
        if len(of_classes) < len(heights):
            notes.append(f"A volume is not known at this visit or at {then}, so its change is empty.")
    return Comparison(notes, of_scan, of_classes, ChangeMaps(thickness, heights), overlay.facing_bscans())


def _central_mean_um(change: np.ndarray, places: EnFace) -> float | None:
    grid = etdrs.Grid(places)
    area = grid.integrate(np.isfinite(change))[0]
    return round(float(grid.integrate(np.nan_to_num(change))[0] / area) * UM_PER_MM, 1) + 0.0 if area else None


def _compare_classes(later: Result, earlier: Result, overlay: Overlay) -> tuple[dict[str, dict[str, Any]], np.ndarray]:
    """The figures of the classes whose volume both scans give, and the change maps of all."""
    now, then = later.record["classes"], earlier.record["classes"]
    matches = match_names([figures["class"] for figures in now], [figures["class"] for figures in then])
    changes, maps = {}, np.full(later.maps.heights.shape, np.nan, np.float32)
    for index, match in enumerate(matches):
        if match is None:
            continue
        maps[index], volume, area = overlay.difference(_seen(later, index), _seen(earlier, match))
        volumes = now[index]["volume_nl"], then[match]["volume_nl"]
        if area and None not in volumes:
            # Adding zero turns -0.0 into 0.0.
            change = round(volume * NL_PER_MM3, 3) + 0.0
            within = repeatability.is_within(change, repeatability.volume_limit(*volumes))
            changes[now[index]["class"]] = {"change_nl": change, "change_within_repeatability": within}
    return changes, maps


def _seen(scan: Result, index: int) -> np.ndarray:
    return np.where(scan.maps.measured, scan.maps.heights[index], np.nan)


def _obstacle(later: Result, earlier: Result, then: str) -> str | None:
    """Why the scans cannot be compared, if they cannot."""
    for scan, which in ((later, "This scan"), (earlier, f"The scan of {then}")):
        if scan.record["laterality"] not in (None, scan.visit.laterality):
            return f"{which} is of the other eye by its file, so no change is given."
        if scan.maps.en_face is None:
            return f"{which} is no raster, so no change is given."
    if later.record["turned"] != earlier.record["turned"]:
        return f"The raster is turned against that of {then}, so no change is given."
    return None


def _places(scan: Result, from_fovea: bool) -> EnFace:
    en_face = scan.maps.en_face
    assert en_face
    return en_face if from_fovea else en_face.moved_to(*scan.record["scan_centre_mm"])


def _what_else_changed(later: Result, earlier: Result) -> list[str]:
    """Of the device, the protocol and the model."""
    (lateral, axial, gap), (old_lateral, old_axial, old_gap) = later.record["spacing"], earlier.record["spacing"]
    stated = [heading for heading in later.visit.extra if heading.casefold() in _DEVICE_COLUMNS]
    devices = [(later.visit.extra[heading], earlier.visit.extra[heading]) for heading in stated]
    devices.append((later.record.get("device") or "", earlier.record.get("device") or ""))
    changed = []
    # Few files name their device, but each device has an axial spacing of its own.
    same_axial = math.isclose(axial, old_axial, rel_tol=_SAME_AXIAL)
    if not same_axial or any(now and then and now.casefold() != then.casefold() for now, then in devices):
        changed.append("device")
    same_steps = all(math.isclose(*steps, rel_tol=_SAME_SPACING) for steps in ((lateral, old_lateral), (gap, old_gap)))
    if not same_steps or later.maps.measured.shape != earlier.maps.measured.shape:
        changed.append("protocol")
    if later.record["model"] != earlier.record["model"]:
        changed.append("model")
    return changed
