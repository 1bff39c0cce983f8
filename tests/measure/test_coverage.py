"""Figures on a 6 x 6 mm raster of 60 x 60 A-scans, of which some are unmeasured."""

import json
from pathlib import Path

import numpy as np
import pytest

from monai_ext.anatomy.surfaces import Surfaces
from monai_ext.classes import LESIONS
from monai_ext.locations import CONFIGS
from monai_ext.measure.eyes import Eye
from monai_ext.measure.measurements import Measurements
from monai_ext.measure.wet import WetThreshold, is_fluid
from monai_ext.volume import FileGrid, Spacing, Volume

CENTRAL_CYST = np.s_[27:33, 10:20, 27:33]
NOWHERE = np.s_[:0]
ON_CENTRE = Eye(fovea=(29.5, 29.5), laterality="OD", first_bscan="superior")


def measure(fluid, gap=NOWHERE, shape=(60, 40, 60), eye=ON_CENTRE, wet=None, **facts):
    """The retina is 300 um thick. As with a model, no fluid is found where it cannot be seen."""
    mask, measured = np.zeros(shape, np.uint8), np.ones(shape[::2], bool)
    mask[fluid], measured[gap] = 1, False
    mask *= measured[:, None]
    spacing = Spacing(0.1, 0.01, 0.1 if shape[2] > 1 else None)
    volume = Volume(mask, spacing, Path("eye.nii"), FileGrid(np.eye(4)), measured=measured, **facts)
    surfaces = Surfaces(*(np.where(measured, depth, np.nan) for depth in (5, 35)))
    measurements = Measurements(volume, mask, LESIONS, eye, surfaces, wet)
    reasons = [finding.reason for finding in measurements.findings()]
    return measurements.of_classes()[0] | measurements.of_scan() | {"reasons": reasons}


def test_a_blink_through_the_centre_is_not_dry():
    found = measure(CENTRAL_CYST, gap=np.s_[:, 27:33])
    withheld = ("volume_nl", "volume_1mm_nl", "volume_6mm_nl", "central_nl", "max_height_1mm_um", "max_area_mm2")
    assert [found[column] for column in (*withheld, "wet", "fluid_nl", "cst_um", "macular_volume_mm3")] == [None] * 10
    assert found["areas_mm2"][26:28] == [0, None]
    assert (found["outer_superior_nl"], found["thickness_outer_superior_um"]) == (0, 300)
    assert found["coverage_1mm"] < 0.3
    assert found["reasons"] == ["figures withheld"]


def test_a_dark_corner_lowers_the_coverage_and_empties_no_more_than_it_touches():
    found = measure(CENTRAL_CYST, gap=np.s_[:15, :15])
    assert [found[column] for column in ("volume_nl", "volume_1mm_nl", "volume_6mm_nl")] == pytest.approx([36] * 3)
    assert (found["cst_um"], found["thickness_outer_temporal_um"], found["wet"]) == (300, 300, "yes")
    assert found["coverage_3mm"] == 1 > found["coverage_6mm"] > 0.95
    assert not found["reasons"]


def test_a_small_gap_through_a_lesion_empties_its_volume_but_leaves_the_scan_wet():
    found = measure(np.s_[47:53, 10:20, 27:33], gap=np.s_[49:51, 25:35])
    assert (found["volume_nl"], found["outer_nasal_nl"], found["volume_3mm_nl"]) == (None, None, 0)
    assert found["wet"] == "yes"


def test_a_scan_that_is_largely_unmeasured_has_no_total_though_its_centre_is_clear():
    found = measure(NOWHERE, gap=np.s_[:14])
    assert (found["volume_nl"], found["wet"], found["thickness_outer_temporal_um"]) == (None, None, None)
    assert (found["volume_3mm_nl"], found["cst_um"]) == (0, 300)


def test_margins_are_no_gap_and_the_grid_centres_on_the_picture():
    window = (slice(40, 100), slice(None))
    found = measure(np.s_[67:73, 10:20, 27:33], np.s_[:40], (100, 40, 60), Eye(), window=window)
    assert (found["centre_ascan"], found["coverage_6mm"]) == (69.5, 1)
    assert found["volume_nl"] == found["volume_1mm_nl"] == pytest.approx(36)


@pytest.mark.parametrize(
    ("gap", "area", "wet"), [(np.s_[:5], 0.06, "yes"), (np.s_[26:34], None, None), (np.s_[:20], None, "yes")]
)
def test_a_line_scan_follows_the_same_rules(gap, area, wet):
    found = measure(np.s_[27:33, 10:20], gap, (60, 40, 1), Eye(), pattern="line")
    assert (found["max_area_mm2"], found["wet"]) == (area, wet)


def test_a_scan_without_any_measured_ascan_has_no_figure():
    found = measure(CENTRAL_CYST, gap=np.s_[:], eye=Eye())
    assert not [column for column, value in found.items() if column.endswith(("_nl", "_um")) and np.isscalar(value)]


def test_wet_follows_the_threshold():
    assert [measure(CENTRAL_CYST, wet=WetThreshold(nl=nl))["wet"] for nl in (35, 37)] == ["yes", "no"]


def test_fluid_is_told_by_its_name():
    assert all(map(is_fluid, ["IRF", "srf", "Cysts", "Subretinal fluid", "IRF+SRF", "oedema", "foreground"]))
    assert not any(map(is_fluid, ["PED", "SHRM", "drusen", "sub-RPE fluid", "RNFL"]))


def test_the_config_and_python_share_their_thresholds():
    config = json.loads((CONFIGS / "inference.json").read_text(encoding="utf-8"))
    assert WetThreshold(config["wet_nl"], config["wet_mm2"]) == WetThreshold()
