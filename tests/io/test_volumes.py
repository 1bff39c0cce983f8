import io
import itertools
import logging

import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageOps

from monai_ext.errors import UserError
from monai_ext.io import discover, read_volume, volume_from_array, write_mask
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
@pytest.mark.parametrize("calibrated", [False, True])
def test_any_axis_order_gives_the_same_scan(tmp_path, order, calibrated):
    stored = SCAN.transpose(order)
    path = writers.nifti(tmp_path / "scan.nii", stored, np.take(SPACING, order) if calibrated else (1, 1, 1))
    volume = read_volume(path, None if calibrated else SPACING)
    np.testing.assert_array_equal(volume.voxels, SCAN)
    assert volume.spacing == pytest.approx(SPACING)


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

    def test_another_devices_spacing_does_not_complete_a_header(self, tmp_path):
        cirrus = (0.0117, 0.00196, 0.047)
        volume = read_volume(writers.nifti(tmp_path / "scan.nii", SCAN, (*SPACING[:2], 1)), cirrus)
        assert (volume.bscan_widths, volume.findings[0].reason) == (None, "no B-scan spacing")
        with pytest.raises(UserError, match="does not fit that"):
            read_volume(writers.e2e(tmp_path / "scan.e2e", SCAN), cirrus)

    def test_the_user_can_override_it(self, tmp_path, caplog):
        volume = read_volume(writers.nifti(tmp_path / "scan.nii", SCAN), (0.02, 0.002, 0.05, "override"))
        assert (volume.spacing, caplog.text) == ((0.02, 0.002, 0.05), "")
        assert "replaces the file's own, 0.012,0.004,0.12" in volume.notes[0]

    @pytest.mark.parametrize("step", [1, 2])
    def test_a_field_fits_a_picture_of_any_size(self, tmp_path, step):
        volume = read_volume(writers.folder(tmp_path, SCAN[::step, ::step]), "6 x 1,92 x 5,5 mm field")
        assert volume.spacing == pytest.approx((0.075 * step, 0.02 * step, 0.5))
        assert volume.from_field == (True, True)

    def test_a_field_in_the_order_of_a_brochure_is_refused(self, tmp_path):
        with pytest.raises(UserError, match="did you mean 6,2,6"):
            read_volume(writers.folder(tmp_path, SCAN), (6, 6, 2, "field"))

    @pytest.mark.parametrize("given", [None, SPACING])
    def test_a_scan_that_is_huge_on_the_working_grid_is_refused(self, tmp_path, given):
        path = writers.nifti(tmp_path / "scan.nii", retina((210, 300, 2)), (0.18, 0.047, 0.5))
        with pytest.raises(UserError, match=r"too large: 2 B-scans of 37.8 x 14.1 mm.*--override_header"):
            read_volume(path, given)
        assert read_volume(path, (*SPACING, "override")).spacing == SPACING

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


class TestArrays:
    @pytest.mark.parametrize("array", [SCAN, SCAN.T, SCAN.T[0], SCAN.T[0, :, :, None].repeat(3, axis=2)])
    def test_any_usual_order_gives_the_same_scan(self, array):
        volume = volume_from_array(array, SPACING)
        np.testing.assert_array_equal(volume.voxels, SCAN[:, :, : volume.voxels.shape[2]])
        assert volume.spacing[:2] == SPACING[:2]

    @pytest.mark.parametrize(
        ("array", "spacing", "expected"),
        [(SCAN, None, "no usable spacing"), (SCAN[0, 0], SPACING, "shape"), (0 * SCAN, SPACING, "blank")],
    )
    def test_errors_speak_of_arrays(self, array, spacing, expected):
        with pytest.raises(UserError, match=f"^the array: .*{expected}"):
            volume_from_array(array, spacing)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_a_picture_is_turned_as_its_exif_says(tmp_path, orientation, suffix):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    undo = {2: 0, 3: 3, 4: 1, 5: 5, 6: 2, 7: 6, 8: 4}.get(orientation)
    picture = Image.fromarray(SCAN[:, :, 0].T)
    (picture if undo is None else picture.transpose(undo)).save(path := tmp_path / f"one.{suffix}", exif=exif)
    np.testing.assert_array_equal(ImageOps.exif_transpose(Image.open(io.BytesIO(path.read_bytes()))), picture)
    volume = read_volume(path, SPACING)
    np.testing.assert_array_equal(volume.voxels, SCAN[:, :, :1])
    assert (volume.grid.axes, volume.grid.flipped) == ((0, 1, 2), (False, False, False))
    if suffix == "png":
        write_mask(volume.voxels, volume, tmp_path / "mask.nrrd")
        scan = sitk.JoinSeries(sitk.ReadImage(path))
        overlay = sitk.Resample(sitk.ReadImage(tmp_path / "mask.nrrd"), scan, interpolator=sitk.sitkNearestNeighbor)
        np.testing.assert_array_equal(sitk.GetArrayFromImage(overlay), sitk.GetArrayFromImage(scan))


class TestTopcon:
    @pytest.mark.parametrize(("name", "eye", "side"), [("a.fda", 0, "OD"), ("a.fds", 1, "OS")])
    def test_states_its_eye_and_which_way_is_up(self, tmp_path, name, eye, side):
        volume = read_volume(writers.topcon(tmp_path / name, SCAN[:, :, :2], eye=eye))
        assert (volume.laterality, volume.upright, volume.first_bscan) == (side, True, None)

    @pytest.mark.parametrize(("mode", "pattern"), [(2, "raster"), (3, "radial"), (4, "line")])
    def test_only_a_cube_is_a_raster(self, tmp_path, mode, pattern):
        volume = read_volume(writers.topcon(tmp_path / "a.fds", SCAN * np.uint16(200), mode))
        np.testing.assert_array_equal(volume.voxels, SCAN * np.uint16(200))
        assert volume.pattern == pattern


class TestZeiss:
    @staticmethod
    def write(path, width, count):
        """The file, and its first B-scan. The others are black, and take no room on disk."""
        bscan = retina((width, 1024, 1))
        with path.open("wb") as file:
            file.write(bscan[::-1, ::-1].tobytes("F"))
            file.truncate(width * 1024 * count)
        return path, bscan

    @pytest.mark.parametrize(
        ("name", "width", "count", "steps"),
        [
            ("P1_Macular Cube 200x200_1-2-2020_OS_sn1_cube_z.img", 200, 200, (0.03, 0.03)),
            ("P1_Angiography 3x3 mm_1-2-2020_OS_sn1_cube_z.img", 245, 245, (3 / 245, 3 / 245)),
            ("P1_Macular Cube 512x32_OS_cube_raw.img", 512, 32, (6 / 512, 6 / 32)),
        ],
    )
    def test_a_cube_is_turned_upright_and_measured_by_its_protocol(self, tmp_path, name, width, count, steps):
        path, bscan = self.write(tmp_path / name, width, count)
        volume = read_volume(path)
        assert np.array_equal(volume.voxels[:, :, :1], bscan)
        assert (volume.spacing, volume.laterality, volume.upright) == ((steps[0], 2 / 1024, steps[1]), "OS", True)

    @pytest.mark.parametrize(("count", "pattern"), [(1, "line"), (5, "raster"), (10, "line"), (12, "radial")])
    def test_line_scans_need_a_spacing(self, tmp_path, count, pattern):
        path, _ = self.write(tmp_path / "hd.img", 1024, count)
        with pytest.raises(UserError, match="--spacing"):
            read_volume(path)
        assert read_volume(path, (6, 2, 1, "field")).pattern == pattern

    @pytest.mark.parametrize(("name", "count"), [("cube.img", 1), ("Macular Cube 512x128.img", 10)])
    def test_another_length_is_refused(self, tmp_path, name, count):
        with pytest.raises(UserError, match="truncated or no Cirrus scan"):
            read_volume(self.write(tmp_path / name, 512, count)[0], SPACING)

    def test_an_export_is_one_scan(self, tmp_path):
        ends = ("cube_z", "cube_raw", "FlowCube_z", "hidef", "iris", "lslo")
        paths = [self.write(tmp_path / f"P1_OD_{end}.img", 200, 200 if "ube" in end else 1)[0] for end in ends]
        named_iris, _ = self.write(tmp_path / "Doe_Iris.img", 200, 200)
        found = discover([tmp_path])
        assert found.scans == [named_iris, paths[0]]
        assert [file.path for file in found.left_out] == sorted(paths[1:])
