"""On simulated eyes with their true surfaces, none of which the weights were fitted to."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from monai_ext.anatomy.surfaces import Surfaces
from monai_ext.classes import LESIONS
from monai_ext.measure.eyes import Eye
from monai_ext.measure.measurements import Measurements
from monai_ext.simulation import random_eye, scan_eye
from monai_ext.volume import FileGrid, Spacing, Volume

ALL = slice(0, None)


@cache
def scan_of(disease):
    return scan_eye(random_eye(1, disease, fovea=(0.7, -0.45)), shape=(145, 200, 25))


def measure(disease, ascans=ALL, bscans=ALL, eye=None, **facts):
    """Also gives the true fovea in the part that is measured."""
    scan = scan_of(disease)
    volume = replace(scan.volume, voxels=scan.volume.voxels[ascans, :, bscans], **facts)
    seen = True if volume.measured is None else volume.measured
    surfaces = Surfaces(*(np.where(seen, surface[ascans, bscans], np.nan) for surface in (scan.ilm, scan.bruch)))
    measured = Measurements(volume, scan.label[ascans, :, bscans], LESIONS, eye or Eye(), surfaces)
    return measured, (scan.fovea[0] - ascans.start, scan.fovea[1] - bscans.start)


def reasons(measured):
    return [finding.reason for finding in measured.findings()]


@pytest.mark.parametrize(("disease", "limit"), [("healthy", 0.1), ("oedema", 0.25), ("detachment", 0.25)])
def test_the_grid_lies_on_the_fovea(disease, limit):
    measured, truth = measure(disease)
    assert np.hypot(*measured.en_face.place(*truth)) < limit
    assert measured.centre == "found"
    assert reasons(measured) == (["fovea uncertain"] if measured.fovea.uncertainty_mm > 0.5 else [])
    assert disease != "healthy" or measured.fovea.uncertainty_mm < 0.25


@pytest.mark.parametrize(
    ("ascans", "bscans"), [(slice(82, None), ALL), (slice(20, 97), slice(9, None)), (ALL, slice(8, 13))]
)
def test_a_crop_does_not_pull_the_fovea(ascans, bscans):
    measured, truth = measure("healthy", ascans, bscans)
    assert np.hypot(*measured.en_face.place(*truth)) < 0.1


def test_a_scan_far_from_the_fovea_is_marked_and_keeps_its_own_centre():
    measured, _ = measure("healthy", slice(0, 70))
    assert (reasons(measured), measured.centre) == (["fovea uncertain"], "scan")
    assert "fovea_ascan" not in measured.of_scan()


def test_a_scan_that_just_misses_the_fovea_has_no_central_figures():
    measured, _ = measure("healthy", slice(0, 86))
    assert reasons(measured) == ["fovea outside"]
    assert not {"cst_um", "volume_1mm_nl", "central_nl"} & {*measured.of_scan(), *measured.of_classes()[0]}


def test_a_blink_over_the_fovea_does_not_move_it_elsewhere():
    seen = np.ones((145, 25), bool)
    seen[:, 7:14] = False
    measured, _ = measure("oedema", measured=seen)
    assert [measured.of_scan()[column] for column in ("cst_um", "fluid_1mm_nl", "fluid_nl")] == [None] * 3


def test_a_line_scan_has_a_fovea_and_its_thickness():
    measured, (ascan, _) = measure("healthy", bscans=slice(10, 11), pattern="line")
    scan, figures = scan_of("healthy"), measured.of_scan()
    assert figures["fovea_ascan"] == pytest.approx(ascan, abs=0.1 / scan.volume.spacing.lateral)
    true_um = (scan.bruch - scan.ilm)[round(ascan), 10] * scan.volume.spacing.axial * 1000
    assert figures["foveal_thickness_um"] == pytest.approx(true_um, abs=5)
    assert "cst_um" not in figures


def test_a_stated_fovea_wins():
    figures = measure("healthy", eye=Eye(fovea=(40, 20)))[0].of_scan()
    assert [figures[column] for column in ("centre", "fovea_ascan", "centre_bscan")] == ["fovea", 40, 20]


def test_thickness_has_its_closed_form_on_a_tilted_bowl():
    # 250 + 10 r^2 + 20 x + 8 y um. Over a ring's quarter, r^2 averages (a^2 + b^2) / 2, and x is its centroid.
    x = (np.arange(121) - 60) * 0.05
    microns = 250 + 10 * (x[:, None] ** 2 + x**2) + 20 * x[:, None] + 8 * x
    voxels = np.zeros((121, 4, 121), np.uint8)
    volume = Volume(voxels, Spacing(0.05, 0.002, 0.05), scan_of("healthy").volume.path, FileGrid(np.eye(4)))
    surfaces = Surfaces(np.full_like(microns, 7), 7 + microns / 2)
    figures = Measurements(volume, voxels, LESIONS, Eye((60, 60), "OS", "inferior"), surfaces).of_scan()
    assert figures["cst_um"] == pytest.approx(251.25, abs=0.1)
    for ring, a, b in (("inner", 0.5, 1.5), ("outer", 1.5, 3)):
        centroid = 2 / 3 * (b**3 - a**3) / (b**2 - a**2) * np.sin(np.pi / 4) / (np.pi / 4)
        for side, slope in (("temporal", 20), ("nasal", -20), ("superior", 8), ("inferior", -8)):
            expected = 250 + 5 * (a**2 + b**2) + slope * centroid
            assert figures[f"thickness_{ring}_{side}_um"] == pytest.approx(expected, abs=0.3)
    assert figures["macular_volume_mm3"] == pytest.approx(np.pi * 9 * 0.295, rel=0.001)
