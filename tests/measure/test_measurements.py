from math import pi
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from monai_ext.classes import LESIONS, Classes
from monai_ext.errors import UserError
from monai_ext.measure.etdrs import SECTORS
from monai_ext.measure.eyes import Eye
from monai_ext.measure.measurements import Measurements
from monai_ext.volume import FileGrid, Spacing, Volume


def measure(mask, spacing, eye=None, classes=2, **facts):
    mask = mask.astype(np.uint8)
    volume = Volume(mask, Spacing(*spacing), Path("eye.nii"), FileGrid(np.eye(4)), **facts)
    return Measurements(volume, mask, Classes(LESIONS.names[:classes], range(classes)), eye or Eye())


def figures(*args, **kwargs):
    measured = measure(*args, **kwargs)
    return measured.of_scan() | measured.of_classes()[0]


def ellipsoid(shape, spacing, radii):
    axes = np.ix_(*((np.arange(n) - (n - 1) / 2) * step for n, step in zip(shape, spacing, strict=True)))
    return sum((axis / radius) ** 2 for axis, radius in zip(axes, radii, strict=True)) <= 1


@pytest.mark.parametrize("bscans", [7, 19, 128])
def test_a_flat_layer_fills_each_field_by_its_area_however_wide_the_gaps(bscans):
    found = figures(np.ones((100, 10, bscans)), (0.07, 0.01, 7 / bscans), laterality="OD", first_bscan="inferior")
    assert found["volume_nl"] == pytest.approx(7 * 7 * 100)
    for diameter in (1, 3, 6):
        assert found[f"volume_{diameter}mm_nl"] == pytest.approx(pi * diameter**2 / 4 * 100, rel=0.002)
        assert found[f"coverage_{diameter}mm"] == 1
    rings = [pi * 0.5**2] + [pi * (1.5**2 - 0.5**2) / 4] * 4 + [pi * (3**2 - 1.5**2) / 4] * 4
    assert [found[f"{sector}_nl"] for sector in SECTORS] == pytest.approx(np.multiply(rings, 100), rel=0.002)
    assert found["max_height_1mm_um"] == pytest.approx(100)


@pytest.mark.parametrize("shape", [(255, 101, 49), (200, 200, 200)])
def test_a_spheroid_has_its_closed_form_figures(shape):
    spacing, radius, half_height = np.divide((6, 0.4, 6), shape), 2, 0.15
    found = figures(ellipsoid(shape, spacing, (radius, half_height, radius)), spacing)
    whole = 4 / 3 * pi * radius**2 * half_height * 1000
    assert found["volume_nl"] == pytest.approx(whole, rel=0.005)
    assert found["volume_6mm_nl"] == pytest.approx(found["volume_nl"])
    for diameter in (1, 3):
        core = whole * (1 - (1 - (diameter / 2 / radius) ** 2) ** 1.5)
        assert found[f"volume_{diameter}mm_nl"] == pytest.approx(core, rel=0.01)
    assert found["max_height_1mm_um"] == pytest.approx(300, abs=4)
    assert found["max_area_mm2"] == pytest.approx(pi * radius * half_height, rel=0.01)


@pytest.mark.parametrize(
    ("eye", "late_ascans", "early_bscans"),
    [
        (Eye(laterality="OD", first_bscan="superior"), "nasal", "superior"),
        (Eye(laterality="OS", first_bscan="superior"), "temporal", "superior"),
        (Eye(laterality="OD", first_bscan="inferior"), "nasal", "inferior"),
        (Eye(laterality="OS", first_bscan="inferior"), "temporal", "inferior"),
    ],
)
def test_sectors_follow_the_eye_and_the_order_of_bscans(eye, late_ascans, early_bscans):
    mask = np.zeros((61, 1, 61))
    mask[40, 0, 30], mask[30, 0, 10] = 1, 2
    classes = measure(mask, (0.1, 0.1, 0.1), eye, classes=3).of_classes()
    filled = [{sector: found[f"{sector}_nl"] for sector in SECTORS if found[f"{sector}_nl"]} for found in classes]
    assert filled == [{f"inner_{late_ascans}": 1}, {f"outer_{early_bscans}": 1}]


@pytest.mark.parametrize(
    ("eye", "turned", "named"),
    [
        (Eye(), False, set()),
        (Eye(laterality="OD"), False, {"nasal", "temporal"}),
        (Eye(first_bscan="inferior"), False, {"superior", "inferior"}),
        (Eye(laterality="OD", first_bscan="inferior"), True, set()),
    ],
)
def test_only_known_sides_are_named(eye, turned, named):
    measured = measure(np.ones((6, 1, 6)), (1, 0.1, 1), eye, turned=turned)
    found = measured.of_classes()[0]
    assert {sector.split("_")[1] for sector in SECTORS[1:] if f"{sector}_nl" in found} == named
    assert found["central_nl"] == found["volume_1mm_nl"]
    assert "not named" in measured.notes()[0]


def test_the_laterality_in_the_file_wins_and_the_conflict_is_noted():
    measured = measure(np.ones((6, 1, 6)), (1, 0.1, 1), Eye(laterality="OD"), laterality="OS")
    assert measured.of_scan()["laterality"] == "OS"
    assert "in place of OD" in measured.findings()[0].text


def test_the_order_of_bscans_in_the_file_wins_and_needs_no_assumption():
    mask = np.zeros((6, 1, 6))
    mask[2:4, :, 0] = 1
    eye = Eye(laterality="OD", first_bscan="superior")
    measured = measure(mask, (1, 0.1, 1), eye, first_bscan="inferior")
    assert measured.of_classes()[0]["outer_superior_nl"] == 0 < measured.of_classes()[0]["outer_inferior_nl"]
    assert measured.findings()[0].text == "The file states inferior, which is used in place of superior."


def test_the_grid_moves_to_the_fovea():
    mask = np.zeros((61, 2, 61))
    mask[45, :, 10] = 1
    on_scan, on_fovea = (figures(mask, (0.1, 0.1, 0.1), eye) for eye in (Eye(), Eye(fovea=(45, 10))))
    keys = ("centre", "centre_ascan", "centre_bscan", "volume_1mm_nl", "max_height_1mm_um")
    assert [on_scan[key] for key in keys] == ["scan", 30, 30, 0, 0]
    assert [on_fovea[key] for key in keys] == ["fovea", 45, 10, 2, 200]


def test_a_fovea_outside_the_scan_is_refused():
    with pytest.raises(UserError, match=r"eye\.nii: the fovea 3,6 lies outside.*B-scan from 0 to 5"):
        measure(np.ones((8, 1, 6)), (1, 0.1, 1), Eye(fovea=(3, 6)))


def test_a_narrow_raster_reports_what_it_left_out():
    measured = measure(np.ones((60, 1, 4)), (0.1, 0.1, 0.25), first_bscan="superior")
    half_width = 0.5 / 3
    strip = 2 / pi * (np.arcsin(half_width) + half_width * np.sqrt(1 - half_width**2))
    assert measured.of_scan()["coverage_1mm"] == 1
    assert measured.of_scan()["coverage_6mm"] == pytest.approx(strip, abs=0.001)
    assert measured.of_classes()[0]["outer_superior_nl"] is None
    assert "not fully measured: 3 mm (42%), 6 mm (21%)" in measured.notes()[0]


def test_uneven_gaps_count_by_their_true_size():
    mask = np.zeros((10, 1, 4))
    mask[:, :, 2] = 1
    found = figures(mask, (0.1, 0.1, 1), positions=np.array([5, 5.1, 5.4, 8]))
    assert found["volume_nl"] == pytest.approx(1 * 0.1 * (0.3 + 2.6) / 2 * 1000)
    assert found["centre_bscan"] == pytest.approx(2 + 1.1 / 2.6, abs=1e-4)
    assert found["max_height_1mm_um"] is None


@pytest.mark.parametrize(("pattern", "bscans"), [("line", 1), ("circle", 1), ("radial", 6)])
def test_other_patterns_have_areas_but_no_volume(pattern, bscans):
    found = figures(np.ones((10, 5, bscans)), (0.1, 0.01, None), pattern=pattern, laterality="OD")
    assert found["areas_mm2"] == [0.05] * bscans
    assert not [key for key in found if key.endswith("_nl") and found[key] is not None]


@given(st.integers(0, 2**32 - 1), st.tuples(*[st.integers(2, 12)] * 3), st.sampled_from("CF"))
def test_a_scan_inside_the_grid_is_shared_out_without_loss(seed, shape, order):
    rng = np.random.default_rng(seed)
    mask = np.asarray(rng.integers(0, 4, shape) * (rng.random(shape) < 0.3), order=order)
    eye = Eye(fovea=(rng.uniform(0, shape[0] - 1), rng.uniform(0, shape[2] - 1)), laterality="OS")
    for index, found in enumerate(measure(mask, (0.13, 0.004, 0.17), eye, classes=4).of_classes(), start=1):
        assert found["areas_mm2"] == pytest.approx((mask == index).sum(axis=(0, 1)) * 0.13 * 0.004)
        assert found["volume_nl"] == pytest.approx((mask == index).sum() * 0.13 * 0.004 * 0.17 * 1000)
        assert sum(filter(None, found["field_nl"])) == pytest.approx(found["volume_nl"], rel=1e-4)
