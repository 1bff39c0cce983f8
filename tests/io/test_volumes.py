import itertools
import logging

import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from monai_ext.errors import UserError
from monai_ext.io import read_volume
from tests.io import writers
from tests.io.writers import FORMATS, SPACING, retina

SCAN = retina()


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_same_scan(tmp_path, name, capfd):
    volume = read_volume(*writers.write(tmp_path, name, SCAN))
    np.testing.assert_array_equal(volume.voxels, SCAN)
    assert volume.voxels.dtype == np.uint8
    assert volume.voxels.T.flags.c_contiguous
    assert volume.voxels.flags.writeable
    assert volume.spacing == pytest.approx(SPACING, rel=1e-5)
    assert volume.bscan_widths == pytest.approx([SPACING[2]] * 12, rel=1e-5)
    assert volume.notes == ()
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("dtype", ["u2", "i2", ">i2", "f4", "f8"])
def test_voxels_keep_their_type(tmp_path, dtype):
    path = tmp_path / "scan.nii"
    header = nib.Nifti1Header(endianness=np.dtype(dtype).byteorder)
    header.set_data_dtype(dtype)
    nib.save(nib.Nifti1Image(SCAN.astype(dtype), np.diag([*SPACING, 1]), header), path)
    voxels = read_volume(path).voxels
    assert voxels.dtype == np.dtype(dtype).newbyteorder("=")
    np.testing.assert_array_equal(voxels, SCAN)


def test_nifti2_with_scaling_and_a_fourth_axis(tmp_path):
    image = nib.Nifti2Image(SCAN[..., None], np.diag([*SPACING, 1]))
    image.header.set_slope_inter(2, -5)
    nib.save(image, tmp_path / "scan.nii.gz")
    np.testing.assert_array_equal(read_volume(tmp_path / "scan.nii.gz").voxels, 2.0 * SCAN - 5)


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
@pytest.mark.parametrize("upside_down", [False, True])
@pytest.mark.parametrize("calibrated", [False, True])
def test_any_axis_order_gives_the_same_scan(tmp_path, order, upside_down, calibrated):
    stored = (SCAN[:, ::-1] if upside_down else SCAN).transpose(order)
    path = writers.nifti(tmp_path / "scan.nii", stored, np.take(SPACING, order) if calibrated else (1, 1, 1))
    volume = read_volume(path, None if calibrated else SPACING)
    np.testing.assert_array_equal(volume.voxels, SCAN)
    assert volume.spacing == pytest.approx(SPACING)
    assert any("upside down" in note for note in volume.notes) == upside_down


@pytest.mark.parametrize("spacing", [(0.002, 0.004, 0.12), (0.03, 0.002, 0.03), (0.09, 0.03, 0.047)])
def test_unusual_sampling_does_not_swap_axes(tmp_path, spacing):
    volume = read_volume(writers.nifti(tmp_path / "scan.nii", SCAN, spacing))
    assert volume.spacing == pytest.approx(spacing)


@given(seed=st.integers(0, 1000), inner=st.integers(0, 255))
def test_a_picture_without_a_choroid_stays_as_stored(tmp_path_factory, seed, inner):
    voxels = np.random.default_rng(seed).integers(0, 10, (64, 128, 2), dtype=np.uint8)
    if inner > 70:
        voxels[:, 40:70] = inner
    voxels[:, 70:76] = 255
    volume = read_volume(writers.nifti(tmp_path_factory.mktemp("scan") / "scan.nii", voxels))
    assert volume.grid.flipped == (False, False, False)


@pytest.mark.parametrize("suffix", ["png", "jpg", "bmp", "tif"])
def test_a_single_bscan_has_no_volume(tmp_path, suffix):
    Image.fromarray(SCAN[:, :, 0].T).convert("RGB").save(tmp_path / f"one.{suffix}")
    volume = read_volume(tmp_path / f"one.{suffix}", SPACING)
    assert (volume.pattern, volume.spacing.bscan, volume.bscan_widths) == ("line", None, None)
    assert np.abs(volume.voxels.astype(int) - SCAN[:, :, :1]).mean() < (4 if suffix == "jpg" else 1e-9)


def test_2d_files_are_single_bscans(tmp_path):
    image = sitk.GetImageFromArray(SCAN[:, :, 0].T)
    image.SetSpacing(SPACING[:2])
    for name in ("one.nii.gz", "one.mha", "one.nrrd"):
        sitk.WriteImage(image, tmp_path / name)
        volume = read_volume(tmp_path / name)
        np.testing.assert_array_equal(volume.voxels, SCAN[:, :, :1])
        assert volume.spacing[:2] == pytest.approx(SPACING[:2])


class TestSpacing:
    @pytest.mark.parametrize("name", [name for name, (_, calibrated) in FORMATS.items() if not calibrated])
    def test_is_never_invented(self, tmp_path, name):
        with pytest.raises(UserError, match=r"states no .*--spacing.*Cirrus"):
            read_volume(writers.write(tmp_path, name, SCAN)[0])

    @pytest.mark.parametrize(
        "header", [(1, 1, 1), (0.353, 0.353, 1), (0.012, 0.004, 1), (0.012, 0.004, 2.9), (12, 4, 120)]
    )
    def test_an_implausible_header_gives_way_to_the_user(self, tmp_path, header):
        path = writers.itk(tmp_path / "scan.mha", SCAN, header)
        with pytest.raises(UserError, match=r"implausible.*--spacing") as error:
            read_volume(path)
        assert ("microns, that is 0.012,0.004,0.12" in str(error.value)) == (header[0] == 12)
        assert read_volume(path, SPACING).spacing == pytest.approx(SPACING)

    def test_a_plausible_header_wins_and_says_so(self, tmp_path, caplog):
        path = writers.nifti(tmp_path / "scan.nii", SCAN)
        with caplog.at_level(logging.WARNING):
            assert read_volume(path, SPACING).notes == ()
            volume = read_volume(path, (0.0117, 0.002, 0.047))
        assert volume.spacing == pytest.approx(SPACING)
        assert "not the given 0.0117,0.002,0.047" in volume.notes[0]
        assert caplog.messages == [f"{path}: {volume.notes[0]}"]

    def test_a_sparse_raster_may_have_gaps_of_one_millimetre(self, tmp_path):
        path = writers.nifti(tmp_path / "scan.nii", SCAN[:, :, :5], (0.012, 0.004, 1))
        assert read_volume(path).spacing.bscan == 1
        assert "placeholder" in read_volume(path).notes[0]
        assert read_volume(path, SPACING).spacing.bscan == SPACING[2]

    def test_nifti_may_state_it_in_either_place_but_not_two_ways(self, tmp_path):
        for name, sform in (("pixdim.nii", (1, 1, 1)), ("both.nii", (0.02, 0.004, 0.12))):
            image = nib.Nifti1Image(SCAN, np.diag([*sform, 1]))
            image.header.set_zooms(SPACING)
            nib.save(image, tmp_path / name)
        assert read_volume(tmp_path / "pixdim.nii").spacing == pytest.approx(SPACING)
        with pytest.raises(UserError, match="no usable spacing"):
            read_volume(tmp_path / "both.nii")

    def test_two_values_give_no_volume(self, tmp_path):
        assert read_volume(writers.folder(tmp_path, SCAN), SPACING[:2]).bscan_widths is None

    @pytest.mark.parametrize(
        "stated", [(12, 4, 120), (1, 1, 1), (0.012,), (0.012, 0, 0.1), (0.012, np.nan, 0.1), "0.1,0.2", 3]
    )
    def test_a_senseless_statement_is_refused(self, tmp_path, stated):
        with pytest.raises(UserError, match="the given spacing"):
            read_volume(writers.folder(tmp_path, SCAN), stated)


class TestFolders:
    def test_localizers_masks_and_hidden_files_are_left_out(self, tmp_path):
        writers.folder(tmp_path, SCAN)
        writers.folder(tmp_path, writers.fluid(), "bscan_{}_mask.png")
        for name in ("fundus.png", "bscan_0.png", "._bscan_1.png", "overview.jpg"):
            Image.new("L", (64, 64)).save(tmp_path / name)
        np.testing.assert_array_equal(read_volume(tmp_path, SPACING).voxels, SCAN)

    def test_a_missing_bscan_is_named(self, tmp_path):
        (writers.folder(tmp_path, SCAN) / "bscan_7.png").unlink()
        with pytest.raises(UserError, match=r"missing between bscan_6.png and bscan_8.png"):
            read_volume(tmp_path, SPACING)

    @pytest.mark.parametrize(("old", "new"), [("bscan_12.png", "bscan_12.bmp"), ("bscan_1.png", "bscan.png")])
    def test_a_bscan_that_is_named_otherwise_is_not_dropped(self, tmp_path, old, new):
        (writers.folder(tmp_path, SCAN) / old).rename(tmp_path / new)
        with pytest.raises(UserError, match=f"{new} has the size of the B-scans"):
            read_volume(tmp_path, SPACING)

    def test_numbers_in_steps_get_a_note(self, tmp_path):
        assert "steps of 2" in read_volume(writers.folder(tmp_path, SCAN, only=[0, 2, 4]), SPACING).notes[0]

    def test_two_series_are_not_merged(self, tmp_path):
        for eye in ("OD", "OS"):
            writers.folder(tmp_path, SCAN, eye + "_{}.png")
        with pytest.raises(UserError, match="several series"):
            read_volume(tmp_path, SPACING)

    def test_a_picture_of_another_size_is_named(self, tmp_path):
        Image.new("L", (50, 60)).save(writers.folder(tmp_path, SCAN) / "bscan_4.png")
        with pytest.raises(UserError, match=r"bscan_4.png is 50 x 60"):
            read_volume(tmp_path, SPACING)


class TestZeiss:
    def test_a_cube_is_turned_upright_and_measured_by_its_protocol(self, tmp_path):
        cube = retina((200, 1024, 1)).repeat(200, axis=2)
        path = tmp_path / "P1_Macular Cube 200x200_1-2-2020_OS_sn1_cube_z.img"
        cube[::-1, ::-1].T.tofile(path)
        volume = read_volume(path)
        assert np.array_equal(volume.voxels, cube)
        assert (volume.spacing, volume.laterality) == ((0.03, 2 / 1024, 0.03), "OS")
        with pytest.raises(UserError, match="--spacing"):
            read_volume(path.rename(tmp_path / "renamed.img"))

    def test_another_length_is_refused(self, tmp_path):
        (tmp_path / "cube.img").write_bytes(bytes(1024 * 512))
        with pytest.raises(UserError, match="truncated or no Cirrus cube"):
            read_volume(tmp_path / "cube.img", SPACING)
