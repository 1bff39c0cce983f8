import gzip
import struct
import subprocess
import sys
import warnings
import zlib

import nibabel as nib
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
import tifffile
from PIL import Image

from monai_ext.errors import UserError
from monai_ext.io import read_volume, scan_files
from tests.io import writers
from tests.io.writers import FORMATS, PATIENT, SPACING, retina

SCAN = retina()


def refusal(path, spacing=SPACING):
    with pytest.raises(UserError) as error:
        read_volume(path, spacing)
    message = str(error.value)
    assert message.startswith(str(path))
    assert PATIENT not in message
    return message


@pytest.mark.parametrize("name", FORMATS)
def test_a_truncated_file_is_refused(tmp_path, name):
    path, _ = writers.write(tmp_path, name, SCAN)
    largest = max(scan_files(path), key=lambda file: file.stat().st_size)
    content = largest.read_bytes()
    for share in (0.9, 0.5, 0.01, 0):
        largest.write_bytes(content[: int(share * len(content))])
        assert "again" in refusal(path)


@pytest.mark.parametrize("name", ["scan.nii", "oct.mhd", "scan.mha", "scan.nrrd", "scan.nhdr"])
def test_raw_data_twice_too_long_is_refused(tmp_path, name):
    path, _ = writers.write(tmp_path, name, SCAN)
    with scan_files(path)[-1].open("ab") as file:
        file.write(SCAN.tobytes())
    assert "holds more than" in refusal(path)


@pytest.mark.parametrize(
    "name", ["scan.nii", "scan.vol", "scan.mha", "scan.nrrd", "scan.dcm", "imagej.tif", "scan.e2e", "scan.fds"]
)
def test_a_damaged_header_raises_nothing_but_a_user_error(tmp_path, name):
    path, spacing = writers.write(tmp_path, name, SCAN[:, :, :2])
    whole, rng = np.fromfile(path, np.uint8), np.random.default_rng(0)
    for _ in range(12):
        content = whole.copy()
        content[rng.integers(0, 1000, 6)] = rng.integers(0, 256, 6)
        content.tofile(path)
        try:
            volume = read_volume(path, spacing)
        except UserError:
            refusal(path, spacing)
        else:
            assert volume.voxels.size <= SCAN[:, :, :2].size


def test_our_own_bug_is_not_blamed_on_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr("monai_ext.io.formats.dicom.reader.find_geometry", None)
    with pytest.raises(TypeError):
        read_volume(writers.dicom(tmp_path / "scan.dcm", SCAN))


def test_libraries_are_quiet_during_a_read_and_only_then(tmp_path, caplog, recwarn):
    path = writers.dicom(tmp_path / "scan.dcm", SCAN, SpecificCharacterSet="ISO_IR 100")
    path.write_bytes(path.read_bytes().replace(b"ISO_IR 100", PATIENT.encode()))
    filters, shown = list(warnings.filters), sitk.ProcessObject.GetGlobalWarningDisplay()
    recwarn.clear()
    read_volume(path)
    assert (caplog.text, recwarn.list) == ("", [])
    assert (warnings.filters, sitk.ProcessObject.GetGlobalWarningDisplay()) == (filters, shown)
    pydicom.dcmread(path)
    assert PATIENT in caplog.text


@pytest.mark.parametrize("value", [np.nan, np.inf, np.finfo(np.float32).max])
def test_nan_voxels_are_refused(tmp_path, value):
    voxels = SCAN.astype(np.float32)
    voxels[3, 4, 5] = value
    assert "NaN" in refusal(writers.nifti(tmp_path / "scan.nii.gz", voxels))


def test_fundus_photographs_are_refused(tmp_path):
    x, y = np.mgrid[-1:1:200j, -1:1:200j]
    disc = 150 * (np.hypot(x, y) < 0.95) + 100 * np.exp(-((x - 0.5) ** 2 + y**2) / 0.02)
    Image.fromarray((disc[..., None] * [1, 0.5, 0.2]).astype(np.uint8)).save(tmp_path / "colour.jpg")
    writers.dicom(tmp_path / "converted.dcm", SCAN[:, :, :1], Modality="OP")
    writers.dicom(tmp_path / "photo.dcm", SCAN[:, :, :1], SOPClassUID=pydicom.uid.OphthalmicPhotography8BitImageStorage)
    for path in tmp_path.iterdir():
        assert "fundus photograph" in refusal(path)


def test_other_files_are_refused_with_their_cause(tmp_path):
    for name in ("notes.txt", "scan.fda", "scan.nii", "scan.mhd", "scan.png", "scan.e2e", "scan.xml", "scan.dcm"):
        (tmp_path / name).write_text(f"{PATIENT} " * 100)
        refusal(tmp_path / name)
    assert "no known format" in refusal(tmp_path / "notes.txt")
    for name, advice in (("a.mat", "niftiwrite"), ("a.AVI", "ffmpeg"), ("a.OCT", "as DICOM"), ("a.sdb", "E2E")):
        (tmp_path / name).write_text("data")
        assert advice in refusal(tmp_path / name)
    assert "does not exist" in refusal(tmp_path / "absent.nii.gz")
    assert "one scan per file" in refusal(writers.nifti(tmp_path / "two.nii", np.stack([SCAN, SCAN], axis=3)))
    writers.itk(tmp_path / "oct.mhd", SCAN).with_suffix(".raw").unlink()
    assert "oct.raw, which is missing" in refusal(tmp_path / "oct.mhd")


def test_a_header_cannot_point_outside_its_folder(tmp_path):
    path = writers.itk(tmp_path / "oct.mhd", SCAN)
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner/oct.mhd").write_text(path.read_text().replace("oct.raw", "../oct.raw"))
    assert "beside the header" in refusal(tmp_path / "inner/oct.mhd")


def write_oversized(directory, side):
    """Small files whose headers claim `side` cubed voxels."""
    directory.mkdir()
    header = nib.Nifti1Header()
    header.set_data_shape((side,) * 3)
    header["vox_offset"] = 352
    (directory / "a.nii").write_bytes(header.binaryblock + bytes(100))
    (directory / "a.nii.gz").write_bytes(gzip.compress(header.binaryblock + bytes(100)))
    for name in ("scan.mha", "packed.mha", "scan.nrrd", "packed.nrrd"):
        path, _ = writers.write(directory, name, SCAN)
        path.write_bytes(path.read_bytes().replace(b"80 96 12", f"{side} {side} {side}".encode()))
    writers.dicom(
        directory / "a.dcm", SCAN, Rows=side, Columns=side, NumberOfFrames=side, PerFrameFunctionalGroupsSequence=[]
    )
    with writers.vol(directory / "a.vol", SCAN).open("r+b") as file:
        file.seek(12)
        file.write(struct.pack("<3I", side, side, side))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_huge_claims_are_refused_from_the_header_under_a_memory_cap(tmp_path):
    over, within = tmp_path / "over", tmp_path / "within"
    write_oversized(over, 30000)
    write_oversized(within, 1600)
    tifffile.imwrite(over / "a.tif", SCAN[:, :, 0])
    with tifffile.TiffFile(over / "a.tif", mode="r+") as tiff:
        for tag in ("ImageWidth", "ImageLength"):
            tiff.pages[0].tags[tag].overwrite(2_000_000)
    Image.fromarray(SCAN[:, :, 0]).save(over / "a.png")
    png = (over / "a.png").read_bytes()
    chunk = b"IHDR" + struct.pack(">2I", 2_000_000, 2_000_000) + png[24:29]
    (over / "a.png").write_bytes(png[:12] + chunk + struct.pack(">I", zlib.crc32(chunk)) + png[33:])
    script = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
from monai_ext.errors import UserError
from monai_ext.io import read_volume
for path in sys.argv[1:]:
    try:
        read_volume(path)
    except UserError as error:
        print(error)
assert "torch" not in sys.modules
"""
    paths = [*over.iterdir(), *within.iterdir()]
    result = subprocess.run(
        [sys.executable, "-c", script, *paths], capture_output=True, text=True, timeout=60, check=True
    )
    for path, line in zip(paths, result.stdout.splitlines(), strict=True):
        assert ("the limit of" if path.parent == over else "is truncated") in line


@pytest.mark.parametrize("name", ["scan.nii", "scan.mha", "scan.dcm", "png"])
def test_a_mask_or_a_blank_file_is_no_scan(tmp_path, name):
    assert "only 3 values, like a mask" in refusal(writers.write(tmp_path, name, writers.fluid())[0])
    assert "is blank" in refusal(writers.write(tmp_path, name, 0 * SCAN)[0])
    one_bscan = SCAN * (np.arange(12) == 11)
    assert read_volume(*writers.write(tmp_path, name, one_bscan)).voxels.any()
