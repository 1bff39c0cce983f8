import numpy as np
import pydicom
import pytest
import SimpleITK as sitk

from monai_ext.errors import UserError
from monai_ext.io import find_scans, read_label, read_volume, scan_files, write_mask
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


def test_a_nominal_thickness_is_no_spacing(tmp_path):
    path = dicom(tmp_path / "scan", SCAN, measures=IN_PLANE | {"SliceThickness": 0.014})
    volume = read_volume(path)
    assert (volume.bscan_widths, volume.findings[0].reason) == (None, "no B-scan spacing")
    assert read_volume(path, SPACING).spacing == SPACING


@pytest.mark.parametrize(
    ("pixel", "thickness"), [(None, 0.05), ([0.002, 0.002], 0.004), ([0.02, 0.02], 0.2), ([SPACING[1], 0.01], 0.05)]
)
def test_missing_measures_and_a_converters_constants_give_way_to_the_user(tmp_path, pixel, thickness):
    measures = {"PixelSpacing": pixel, "SliceThickness": thickness}
    path = dicom(tmp_path / "scan", SCAN, measures=measures, positions=pixel and thickness * np.arange(5))
    with pytest.raises(UserError, match="--spacing"):
        read_volume(path)
    assert read_volume(path, SPACING).spacing == SPACING


def test_each_frames_pixel_spacing_counts(tmp_path):
    dataset = pydicom.dcmread(path := dicom(tmp_path / "scan", SCAN, shared=False))
    last = dataset.PerFrameFunctionalGroupsSequence[-1]
    last.PixelMeasuresSequence = [writers.item(PixelSpacing=[0.004, 0.0125])]
    dataset.save_as(path)
    assert read_volume(path).spacing.lateral == pytest.approx(0.0121)
    last.PixelMeasuresSequence[0].PixelSpacing = [0.004, 0.024]
    dataset.save_as(path)
    with pytest.raises(UserError, match="differ in their pixel spacing"):
        read_volume(path, SPACING)


@pytest.mark.parametrize(
    ("fields", "stored"),
    [
        ({"plane": [-1, 0, 0, 0, 1, 0]}, SCAN[::-1]),
        ({"plane": [1, 0, 0, 0, -1, 0]}, SCAN[:, ::-1]),
        ({"plane": [], "PatientOrientation": ["R", "A"]}, SCAN[::-1, ::-1]),
    ],
)
@pytest.mark.parametrize(("step", "first"), [(0.1, "inferior"), (-0.1, "superior")])
def test_patient_coordinates_give_the_sides(tmp_path, fields, stored, step, first):
    volume = read_volume(dicom(tmp_path / "scan", stored, positions=step * np.arange(5), **fields))
    np.testing.assert_array_equal(volume.voxels, SCAN)
    assert (volume.laterality, volume.first_bscan, volume.turned) == ("OS", first, False)


def test_sides_are_unknown_for_a_vertical_raster_and_for_made_up_places(tmp_path):
    vertical = read_volume(dicom(tmp_path / "a", SCAN, plane=[0, 0, -1, 0, 1, 0]))
    assert (vertical.laterality, vertical.first_bscan, vertical.turned) == (None, None, True)
    dataset = pydicom.dcmread(dicom(tmp_path / "b", SCAN, positions=range(5), ImageType=["DERIVED", "SECONDARY"]))
    for index, frame in enumerate(dataset.PerFrameFunctionalGroupsSequence):
        frame.PlanePositionSequence[0].ImagePositionPatient = [0, 0, index / 10]
    dataset.save_as(tmp_path / "b")
    assert read_volume(tmp_path / "b").first_bscan is None


@pytest.mark.parametrize(
    "fields",
    [
        {"OphthalmicVolumetricPropertiesFlag": "NO"},
        {"ScanPatternTypeCodeSequence": [writers.item(CodeMeaning="Radial B-scan pattern")]},
        {"SeriesDescription": "Star"},
    ],
)
def test_a_file_that_says_it_is_no_raster_has_no_volume(tmp_path, fields):
    assert read_volume(dicom(tmp_path / "scan", SCAN, **fields), SPACING).bscan_widths is None


def test_each_series_of_single_frames_is_a_scan(tmp_path):
    writers.dicom_frames(tmp_path, SCAN, "a{}.dcm")
    writers.dicom_frames(tmp_path, SCAN[::-1], "b{}", series="1.2.4")
    scans = find_scans([tmp_path])
    assert scans == [tmp_path / "a5.dcm/series", tmp_path / "b5/series"]
    assert [file.name for file in scan_files(scans[1])] == ["b5", "b4", "b3", "b2", "b1"]
    np.testing.assert_array_equal(read_volume(scans[1]).voxels, SCAN[::-1])

    volume = read_volume(scans[0])
    write_mask(volume.voxels, volume, tmp_path / "mask.nii")
    mask, shown = sitk.ReadImage(tmp_path / "mask.nii"), sitk.ReadImage(scan_files(scans[0]))
    np.testing.assert_array_equal(sitk.GetArrayFromImage(mask), sitk.GetArrayFromImage(shown))
    assert mask.TransformIndexToPhysicalPoint((0, 0, 4)) == pytest.approx((1, 2, 4 * SPACING[2]))

    with pytest.raises(UserError, match=r"2 DICOM series. Name one, such as .*a5.dcm/series"):
        read_volume(tmp_path)
    (tmp_path / "a3.dcm").unlink()
    with pytest.raises(UserError, match=r"missing or damaged between a4.dcm and a2.dcm"):
        read_volume(scans[0])


def test_a_copy_of_a_frame_is_no_further_bscan(tmp_path):
    writers.dicom_frames(tmp_path, SCAN, "a{}.dcm")
    (tmp_path / "a3 (1).dcm").write_bytes((tmp_path / "a3.dcm").read_bytes())
    with pytest.raises(UserError, match=r"a3.dcm and a3 \(1\).dcm are the same B-scan"):
        read_volume(tmp_path)


def test_frames_without_their_own_numbers_follow_those_in_their_names(tmp_path):
    voxels = writers.retina()
    writers.dicom_frames(tmp_path, voxels, InstanceNumber=1, positions=None)
    np.testing.assert_array_equal(read_volume(tmp_path, SPACING).voxels, voxels[:, :, ::-1])


def test_scrambled_zeiss_frames_get_advice_that_helps(tmp_path):
    path = dicom(tmp_path / "scan", SCAN, syntax=pydicom.uid.JPEG2000Lossless, Manufacturer="Carl Zeiss Meditec")
    assert read_volume(path).device == "Carl Zeiss Meditec"
    dataset = pydicom.dcmread(path)
    frames = pydicom.encaps.generate_frames(dataset.PixelData, number_of_frames=5)
    dataset.PixelData = pydicom.encaps.encapsulate([frame[::-1] for frame in frames])
    dataset.save_as(path)
    with pytest.raises(UserError, match=r"scrambled.*IMG"):
        read_volume(path)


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
