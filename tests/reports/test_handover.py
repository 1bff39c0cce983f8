"""Each format is read back by another library than the one that wrote it."""

import subprocess
from dataclasses import replace

import nibabel as nib
import nrrd
import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom.uid import generate_uid

from monai_ext.anatomy.surfaces import Surfaces
from monai_ext.classes import Classes
from monai_ext.engines import Prediction
from monai_ext.errors import UserError
from monai_ext.io import read_label, read_volume
from monai_ext.io.orientation import to_volume_order
from monai_ext.reports.handover.dicom import write_segmentation
from monai_ext.reports.predictions import PredictionFolder
from tests.io import writers
from tests.programs import program
from tests.reports.results import MODEL, measured

CLASSES = Classes(("background", "Ödem", "SRF", "PED"), (0, 3, 7, 9))
VOXELS = np.random.default_rng(0).integers(0, 200, (100, 256, 4), dtype=np.uint8)
VOXELS[10:30, 70:80, 0], VOXELS[50:55, 90:99, 2] = 254, 255
TRUTH = np.select([VOXELS == 254, VOXELS == 255], [1, 2]).astype(np.uint8)


def predict(scan, also, upside_down=False, model=MODEL):
    out = scan.parent / "out"
    folder = PredictionFolder(out, [scan], model, also=also)
    volume = read_volume(scan)
    grid = replace(volume.grid, flipped=(False, upside_down, False))
    volume = replace(volume, voxels=to_volume_order(VOXELS, grid), grid=grid)
    surfaces = Surfaces(np.full((100, 4), 50, np.float32), np.full((100, 4), 120, np.float32))
    if folder.pending():
        folder.add(measured(volume, to_volume_order(TRUTH, grid), CLASSES, surfaces=surfaces))
    assert folder.finish() == []
    return out, volume


def validation_errors(path):
    report = subprocess.run(
        [program("dciodvfy"), path], capture_output=True, text=True, check=False
    ).stderr.splitlines()
    assert "Segmentation" in report
    return [line for line in report if line.startswith("Error")]


@pytest.fixture
def scan(tmp_path):
    nib.save(nib.Nifti1Image(VOXELS, np.diag([0.05, 0.008, 0.25, 1])), tmp_path / "eye.nii")
    return tmp_path / "eye.nii"


@pytest.mark.parametrize("upside_down", [False, True])
def test_every_file_lies_on_the_grid_of_the_scans_own(scan, upside_down):
    out, volume = predict(scan, "PNG, nrrd", upside_down)
    values = CLASSES.to_values(TRUTH)
    pictures = [np.asarray(Image.open(out / f"eye_seg/000{index}.png")) for index in range(4)]
    np.testing.assert_array_equal(np.stack(pictures).T, values)
    np.testing.assert_array_equal(read_label(out / "eye_seg", volume), to_volume_order(values, volume.grid))

    array, header = nrrd.read(str(out / "eye_seg.seg.nrrd"))
    np.testing.assert_array_equal(array, values)
    np.testing.assert_allclose(np.abs(np.diag(header["space directions"])), [0.05, 0.008, 0.25], rtol=1e-6)
    assert (header["Segment1_Name"], header["Segment1_LabelValue"]) == ("SRF", "7")
    assert "Segment0_Name:=Ödem".encode() in (out / "eye_seg.seg.nrrd").read_bytes()

    with np.load(out / "eye_surfaces.npz") as surfaces:
        assert (surfaces["ilm"][0, 0], surfaces["bruch"][0, 0]) == ((205.5, 135.5) if upside_down else (49.5, 119.5))
        np.testing.assert_allclose(surfaces["thickness_um"], np.full((100, 4), 560), rtol=1e-5)


def test_a_copy_follows_the_mask_and_an_edited_one_is_kept(scan):
    out, _ = predict(scan, "nrrd")
    written = (out / "eye_seg.seg.nrrd").read_bytes()
    (out / "eye_seg.seg.nrrd").write_text("edited")
    (out / "eye_seg.dcm").write_text("the user's own")
    predict(scan, None, model=MODEL | {"id": "two"})
    assert (out / "eye_seg.seg.nrrd").read_bytes() == written
    assert (out / "eye_seg.seg.kept1.nrrd").read_text() == "edited"
    assert (out / "eye_seg.dcm").read_text() == "the user's own"


def test_an_unknown_format_is_refused_and_a_scan_that_is_no_dicom_is_noted(scan):
    with pytest.raises(UserError, match="jpeg is no format of masks"):
        predict(scan, "png,jpeg")
    out, _ = predict(scan, "dicom")
    assert "The scan is not DICOM" in (out / "volumes.csv").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "geometry",
    [
        {"positions": [0.5, 0, 0.25, 0.75], "FrameOfReferenceUID": generate_uid()},
        {"positions": [0, 0.25, 0.5, 0.75], "FrameOfReferenceUID": generate_uid(), "shared": False},
        {"positions": [0, 0.25, 0.25, 0.5], "FrameOfReferenceUID": generate_uid()},
        {"positions": [0, 0.25, 0.5, 0.75]},
        {"FrameOfReferenceUID": generate_uid()},
    ],
)
def test_a_dicom_segmentation_refers_to_the_scans_frames_and_is_valid(tmp_path, geometry):
    identity = {"StudyInstanceUID": generate_uid(), "SeriesInstanceUID": generate_uid(), "PatientID": "7"}
    scan = writers.dicom(tmp_path / "eye.dcm", VOXELS, **identity, **geometry)
    path = predict(scan, "dicom")[0] / "eye_seg.dcm"

    segmentation, source = pydicom.dcmread(path), pydicom.dcmread(scan)
    found = np.zeros_like(TRUTH)
    for pixels, frame in zip(segmentation.pixel_array, segmentation.PerFrameFunctionalGroupsSequence, strict=True):
        reference = frame.DerivationImageSequence[0].SourceImageSequence[0]
        assert reference.ReferencedSOPInstanceUID == source.SOPInstanceUID
        number = frame.SegmentIdentificationSequence[0].ReferencedSegmentNumber
        found[:, :, reference.ReferencedFrameNumber - 1] += pixels.T * np.uint8(number)
    np.testing.assert_array_equal(found, TRUTH)
    assert [segment.SegmentLabel for segment in segmentation.SegmentSequence] == ["Ödem", "SRF", "PED"]
    assert (segmentation.StudyInstanceUID, segmentation.PatientID) == (source.StudyInstanceUID, "7")

    is_placed = len(geometry) > 1 and len(set(geometry["positions"])) == 4
    assert segmentation.get("FrameOfReferenceUID") == (source.FrameOfReferenceUID if is_placed else None)
    assert ("PlanePositionSequence" in frame) == is_placed

    assert validation_errors(path) == []


def test_a_segmentation_of_a_series_refers_to_each_bscans_own_file(tmp_path):
    scan = writers.dicom_frames(tmp_path / "eye", VOXELS, StudyInstanceUID=generate_uid(), FrameOfReferenceUID="1.2.9")
    path = predict(scan, "dicom")[0] / "eye_seg.dcm"
    files = {file.SOPInstanceUID: file for file in map(pydicom.dcmread, scan.iterdir())}
    segmentation = pydicom.dcmread(path)
    for pixels, frame in zip(segmentation.pixel_array, segmentation.PerFrameFunctionalGroupsSequence, strict=True):
        source = files[frame.DerivationImageSequence[0].SourceImageSequence[0].ReferencedSOPInstanceUID]
        number = frame.SegmentIdentificationSequence[0].ReferencedSegmentNumber
        np.testing.assert_array_equal(pixels, source.pixel_array == 253 + number)
    assert validation_errors(path) == []


def test_a_single_dry_bscan_has_a_valid_segmentation(tmp_path):
    identity = {"StudyInstanceUID": generate_uid(), "SeriesInstanceUID": generate_uid()}
    volume = read_volume(writers.dicom(tmp_path / "eye.dcm", VOXELS[:, :, :1], **identity))
    write_segmentation(Prediction(volume, CLASSES, np.zeros_like(volume.voxels)), "one", tmp_path / "seg.dcm")
    assert not pydicom.dcmread(tmp_path / "seg.dcm").pixel_array.any()
    assert validation_errors(tmp_path / "seg.dcm") == []


def test_a_dicom_scan_without_identifiers_keeps_its_figures_and_says_why_it_has_no_segmentation(tmp_path):
    out, _ = predict(writers.dicom(tmp_path / "eye.dcm", VOXELS), "dicom")
    assert "has no StudyInstanceUID" in (out / "scans.csv").read_text(encoding="utf-8")
    assert not (out / "eye_seg.dcm").exists()
