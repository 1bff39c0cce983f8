import numpy as np
import pydicom
import pytest
import SimpleITK as sitk

from monai_ext.errors import UserError
from monai_ext.io import read_label, read_volume, write_mask
from tests.io import writers
from tests.io.writers import SPACING, dicom, retina

SCAN = retina((80, 96, 5))
IN_PLANE = {"PixelSpacing": [SPACING[1], SPACING[0]]}


def test_uneven_gaps_are_weighted_by_their_size(tmp_path):
    volume = read_volume(dicom(tmp_path / "scan", SCAN, positions=[3, 2.9, 2.8, 2.4, 2.2]))
    np.testing.assert_array_equal(volume.voxels, SCAN)
    assert volume.bscan_widths == pytest.approx([0.1, 0.1, 0.25, 0.3, 0.2])
    assert volume.laterality == "OS"


def test_repeated_bscans_share_their_slab(tmp_path):
    volume = read_volume(dicom(tmp_path / "scan", SCAN, positions=[0, 0, 0.1, 0.2, 0.2001]))
    assert volume.bscan_widths == pytest.approx([0.05, 0.05, 0.1, 0.05, 0.05], abs=1e-4)


def test_shuffled_frames_are_sorted_and_their_mask_is_not(tmp_path):
    order = [1, 3, 0, 2, 4]
    volume = read_volume(dicom(tmp_path / "scan", SCAN[:, :, order], positions=0.1 * np.array(order)))
    np.testing.assert_array_equal(volume.voxels, SCAN)
    write_mask(volume.voxels, volume, tmp_path / "mask.nii")
    np.testing.assert_array_equal(sitk.GetArrayFromImage(sitk.ReadImage(tmp_path / "mask.nii")).T, SCAN[:, :, order])
    np.testing.assert_array_equal(read_label(tmp_path / "mask.nii", volume), SCAN)


def test_lines_on_the_localizer_give_gap_and_direction(tmp_path):
    lines = writers.raster_lines([0.8, 0.6, 0.4, 0.2, 0])
    volume = read_volume(dicom(tmp_path / "scan", SCAN, lines=lines, measures=IN_PLANE | {"SliceThickness": 0.02}))
    assert (volume.spacing.bscan, volume.first_bscan) == (pytest.approx(0.2), "inferior")


def test_slice_thickness_is_the_last_resort(tmp_path):
    volume = read_volume(dicom(tmp_path / "scan", SCAN, measures=IN_PLANE | {"SliceThickness": 0.05}))
    assert volume.spacing.bscan == 0.05
    assert "nominal" in volume.notes[0]


@pytest.mark.parametrize("measures", [{}, IN_PLANE])
def test_missing_measures_never_default_to_one(tmp_path, measures):
    path = dicom(tmp_path / "scan", SCAN, measures=measures)
    with pytest.raises(UserError, match=r"states no .*spacing"):
        read_volume(path)
    assert read_volume(path, SPACING).spacing == SPACING


def test_a_star_is_not_taken_for_a_raster(tmp_path):
    volume = read_volume(dicom(tmp_path / "scan", SCAN, lines=writers.star_lines(5)))
    assert (volume.pattern, volume.bscan_widths) == ("radial", None)


@pytest.mark.parametrize("syntax", [None, pydicom.uid.RLELossless])
@pytest.mark.parametrize("claimed", [4, 6])
def test_frames_are_counted(tmp_path, syntax, claimed):
    path = dicom(tmp_path / "scan", SCAN, syntax=syntax, NumberOfFrames=claimed, PerFrameFunctionalGroupsSequence=[])
    with pytest.raises(UserError, match=r"holds 5 B-scans|truncated"):
        read_volume(path)


def test_lossless_jpeg_and_16_bits(tmp_path):
    voxels = SCAN.astype(np.uint16) * 200
    packer = sitk.ImageFileWriter()
    packer.SetImageIO("GDCMImageIO")
    packer.SetCompressor("JPEG")
    packer.Execute(sitk.GetImageFromArray(voxels.T), str(tmp_path / "packed.dcm"), True, -1)
    packed = pydicom.dcmread(tmp_path / "packed.dcm")
    assert packed.file_meta.TransferSyntaxUID == pydicom.uid.JPEGLosslessSV1
    dataset = pydicom.dcmread(dicom(tmp_path / "scan", voxels))
    dataset["PixelData"], dataset.file_meta.TransferSyntaxUID = packed["PixelData"], pydicom.uid.JPEGLosslessSV1
    dataset.save_as(tmp_path / "scan")
    np.testing.assert_array_equal(read_volume(tmp_path / "scan").voxels, voxels)
