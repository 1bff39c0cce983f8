from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest
import torch
from matplotlib import cbook
from PIL import Image

from benchmarks import faults
from monai_ext.anatomy.scout import shipped_scout
from monai_ext.anatomy.survey import survey
from monai_ext.anatomy.window import WHOLE
from monai_ext.classes import LESIONS
from monai_ext.data.cases import read_case
from monai_ext.data.entries import DataList, Entry
from monai_ext.errors import UserError
from monai_ext.io import read_volume, write_mask
from monai_ext.io.orientation import to_file_order
from monai_ext.simulation import foreign, random_eye
from monai_ext.simulation.scans import scan_eye
from monai_ext.volume import Spacing
from tests.data.scans import write_nifti
from tests.io.writers import dicom

ASCANS, DEPTH, BSCANS = SHAPE = (320, 256, 5)


@pytest.fixture(scope="module", params=["source", "target"])
def scan(request):
    scan = scan_eye(random_eye(1, "all lesions"), request.param, shape=SHAPE)
    voxels = scan.volume.voxels
    return replace(scan, volume=replace(scan.volume, voxels=(voxels / np.iinfo(voxels.dtype).max * 255).astype("u1")))


def surveyed(scan, voxels, orientation=None, **fields):
    return survey(replace(scan.volume, voxels=voxels, **fields), orientation)


def with_fault(scan, fault, seed=0):
    return surveyed(scan, fault(scan.volume.voxels.T, np.random.default_rng(seed)).T)


def reasons(volume):
    return [finding.reason for finding in volume.findings]


def test_a_clean_scan_is_left_as_it_is(scan):
    volume = survey(scan.volume)
    assert volume.voxels is scan.volume.voxels
    assert (volume.window, volume.findings, volume.notes) == (WHOLE, (), scan.volume.notes)
    assert volume.measured.shape == (ASCANS, BSCANS)
    assert volume.measured.mean() > 0.95
    assert survey(volume) is volume


@pytest.mark.parametrize("tone", [0, 128, 255])
def test_margins_are_left_out_to_the_pixel(scan, tone):
    volume = surveyed(scan, np.pad(scan.volume.voxels, ((31, 7), (12, 50), (0, 0)), constant_values=tone))
    np.testing.assert_array_equal(volume.voxels[volume.window], scan.volume.voxels)
    assert not volume.measured[:31].any()
    assert not volume.findings


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("seed", range(2))
def test_a_fundus_panel_is_left_out_on_either_side(scan, seed, direction):
    voxels = faults.fundus_panel(scan.volume.voxels.T, np.random.default_rng(seed)).T[::direction]
    volume = surveyed(scan, voxels)
    left = 0 if np.array_equal(voxels[:ASCANS], scan.volume.voxels[::direction]) else DEPTH
    assert (volume.window[0].start, volume.window[0].stop) == pytest.approx((left, left + ASCANS), abs=4)


@pytest.mark.parametrize("fault", [faults.dark_on_white, faults.linear])
def test_grey_values_are_put_right(scan, fault):
    volume = with_fault(scan, fault)
    assert np.corrcoef(volume.voxels.ravel(), scan.volume.voxels.ravel())[0, 1] > 0.95  # linear values: under 0.85
    assert not volume.findings


def test_several_faults_are_put_right_together(scan):
    volume = surveyed(scan, np.pad(255 - scan.volume.voxels[:, ::-1], ((40, 0), (9, 30), (0, 0)), constant_values=255))
    assert volume.window == (slice(40, 40 + ASCANS), slice(30, 30 + DEPTH))
    assert np.corrcoef(volume.voxels[volume.window].ravel(), scan.volume.voxels.ravel())[0, 1] > 0.99


def test_lettering_is_painted_over_in_a_copy(scan):
    lettered = faults.lettering(scan.volume.voxels.T, np.random.default_rng(0)).T
    ink = (lettered == 255) & (scan.volume.voxels < 200)
    volume = surveyed(scan, lettered)
    assert np.mean(volume.voxels[ink] < 128) > 0.6
    assert (lettered[ink] == 255).all()
    np.testing.assert_array_equal(volume.voxels[scan.label > 0], lettered[scan.label > 0])


def test_labels_and_masks_follow_a_scan_that_is_turned_upright(scan, tmp_path):
    image = write_nifti(tmp_path / "image.nii", scan.volume.voxels[:, ::-1], scan.volume.spacing)
    label = write_nifti(tmp_path / "label.nii", scan.label[:, ::-1], scan.volume.spacing)
    volume, classes = read_case(Entry(image, label), DataList(tmp_path, LESIONS))
    np.testing.assert_array_equal(volume.voxels, scan.volume.voxels)
    np.testing.assert_array_equal(classes, scan.label)
    write_mask(classes, volume, tmp_path / "mask.nii")
    np.testing.assert_array_equal(nib.load(tmp_path / "mask.nii").dataobj, scan.label[:, ::-1])


def test_only_the_user_overrules_a_format(scan):
    # An upright file in a format that says half a turn, as the reader hands it over.
    read = {"upright": True, "grid": replace(scan.volume.grid, flipped=(True, True, False))}
    with pytest.raises(UserError, match="seems to be upright"):
        surveyed(scan, scan.volume.voxels[::-1, ::-1], **read)
    volume = surveyed(scan, scan.volume.voxels[::-1, ::-1], "upright", **read)
    np.testing.assert_array_equal(volume.voxels, scan.volume.voxels)
    assert volume.grid.flipped == (False, False, False)


def test_turning_a_dicom_upright_keeps_the_direction_of_its_ascans(scan, tmp_path):
    # Its header says that the A-scans run backwards, and wrongly that the vitreous comes first.
    stored = scan.volume.voxels[::-1, ::-1]
    path = dicom(tmp_path / "scan.dcm", stored, measures={}, plane=[-1, 0, 0, 0, 1, 0])
    volume = survey(read_volume(path, (*scan.volume.spacing, "override")))
    np.testing.assert_array_equal(volume.voxels, scan.volume.voxels)
    np.testing.assert_array_equal(to_file_order(volume.voxels, volume.grid), stored)


def test_a_stated_orientation_wins_over_the_picture_with_a_finding(scan):
    volume = survey(scan.volume, "upside_down")
    assert volume.grid.flipped[1]
    assert "orientation" in reasons(volume)
    with pytest.raises(UserError, match="no orientation 'sideways'"):
        survey(scan.volume, "sideways")


def test_a_blink_is_unmeasured(scan):
    volume = with_fault(scan, faults.blink)
    assert volume.measured.any(axis=0).tolist() == [True, False, False, False, True]
    assert reasons(volume) == ["blink"]


def test_a_bscan_that_lies_the_other_way_up_is_unmeasured(scan):
    voxels = scan.volume.voxels.copy()
    voxels[..., 1] = voxels[:, ::-1, 1]
    assert surveyed(scan, voxels).measured.any(axis=0).tolist() == [True, False, True, True, True]


def test_a_deep_shadow_is_unmeasured_and_a_dim_bscan_is_not(scan):
    voxels = scan.volume.voxels.copy()
    voxels[130:190] //= 6
    voxels[..., 0] //= 4
    volume = surveyed(scan, voxels)
    assert not volume.measured[140:180].any()
    assert volume.measured[20:110].mean() > 0.95
    assert reasons(volume) == ["shadow"]


def test_a_clipped_retina_is_unmeasured_and_a_tight_crop_is_not(scan):
    tight = surveyed(scan, scan.volume.voxels[:, int(scan.ilm.min()) - 2 : int(scan.bruch.max()) + 8])
    assert tight.measured.mean() > 0.95
    top = int(np.median(scan.ilm + scan.bruch) / 2)
    volume = surveyed(scan, scan.volume.voxels[:, top:])
    assert volume.measured[top - scan.ilm > 0.35 * (scan.bruch - scan.ilm)].mean() < 0.1
    assert "clipped" in reasons(volume)


def test_lost_grey_values_give_no_figure(scan):
    black, white = np.quantile(scan.volume.voxels, [0.85, 0.93])
    with pytest.raises(UserError, match="pure black or white"):
        surveyed(scan, scan.volume.voxels.clip(black, white))


@pytest.mark.parametrize(("lateral", "axial", "cause"), [(1, 2, "cannot be"), (1, 0.35, "cannot be"), (0, 0, "swap")])
def test_an_implausible_spacing_is_refused(scan, lateral, axial, cause):
    true = scan.volume.spacing
    spacing = Spacing(lateral * true.lateral or true.axial, axial * true.axial or true.lateral, true.bscan)
    with pytest.raises(UserError, match=cause):
        surveyed(scan, scan.volume.voxels, spacing=spacing)


def test_pictures_without_a_retina_are_refused(scan):
    rng = np.random.default_rng(2**40)
    drawn = [draw(rng) for draw in (foreign.fundus, foreign.page, foreign.photograph)]
    portrait = Image.open(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False)).convert("L")
    for picture in (*drawn, rng.random((300, 200)), np.asarray(portrait)):
        with pytest.raises(UserError, match="shows no retina"):
            surveyed(scan, picture.T[..., None])


def test_a_given_field_is_that_of_the_bscan_without_its_margins(scan):
    true = scan.volume.spacing
    spacing = Spacing(true.lateral * ASCANS / (ASCANS + 80), true.axial * DEPTH / (DEPTH + 30), true.bscan)
    framed = np.pad(scan.volume.voxels, ((40, 40), (10, 20), (0, 0)), constant_values=255)
    assert surveyed(scan, framed, spacing=spacing, from_field=(True, True)).spacing == pytest.approx(true)
    assert reasons(surveyed(scan, framed[40:-40], spacing=spacing, from_field=(True, True))) == ["margins"]


def test_a_tiny_picture_is_not_measured(scan):
    volume = surveyed(scan, scan.volume.voxels[::8, ::8])
    assert (volume.measured.any(), reasons(volume)) == (False, ["too small"])


def test_loading_the_scout_leaves_the_random_numbers_alone():
    before = torch.get_rng_state()
    shipped_scout.__wrapped__()
    assert torch.equal(torch.get_rng_state(), before)
