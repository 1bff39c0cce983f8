from pathlib import Path

import pydicom
import pytest
from PIL import Image

from monai_ext.io import discover, find_scans, scan_files, scan_stem
from tests.io import writers
from tests.io.writers import FORMATS, retina

SCAN = retina((32, 40, 12))


def test_a_tree_gives_each_scan_once_and_nothing_else(tmp_path):
    scans = [writers.write(tmp_path, name, SCAN)[0] for name in FORMATS]
    for name in ("reference.mhd", "a_seg.nii.gz", ".hidden.nii", "b.seg.nrrd"):
        writers.itk(tmp_path / name, SCAN)
    writers.folder(tmp_path / ".cache", SCAN)
    writers.dicom(tmp_path / "IM0002", SCAN, SOPClassUID=pydicom.uid.OphthalmicPhotography8BitImageStorage)
    Image.new("L", (9, 9)).save(tmp_path / "eye_localizer.png")
    for name in ("notes.txt", "other.xml", "README", "scan.mat", ".DS_Store"):
        (tmp_path / name).write_text("text")
    (tmp_path / "png" / "loop").symlink_to(tmp_path)
    found = discover([tmp_path, scans[0], tmp_path / "png"])
    assert found.scans == sorted(scans)
    reasons = {file.path.name: file.reason for file in found.left_out}
    expected = {
        **dict.fromkeys(("reference.mhd", "a_seg.nii.gz", "b.seg.nrrd"), "like a mask"),
        **dict.fromkeys((".hidden.nii", ".cache"), "hidden"),
        **dict.fromkeys(("IM0002", "eye_localizer.png"), "fundus"),
        **dict.fromkeys(("notes.txt", "other.xml", "README"), "no format"),
        "scan.mat": "niftiwrite",
    }
    assert reasons.keys() == expected.keys()
    assert all(word in reasons[name] for name, word in expected.items())


def test_named_and_damaged_files_are_listed(tmp_path):
    named = [tmp_path / "absent.nii.gz", writers.itk(tmp_path / "reference.mhd", SCAN)]
    damaged = [tmp_path / name for name in ("a.dcm", "b.e2e", "c.fda", "d.png")]
    for path in damaged:
        path.write_text("text")
    assert find_scans([tmp_path, *named]) == sorted(named + damaged)


@pytest.mark.parametrize("names", [["a.png", "b.png"], ["DME-10-1.jpeg", "DME-10-2.jpeg", "DME-73-1.jpeg"]])
def test_unrelated_pictures_are_scans_of_their_own(tmp_path, names):
    for name in names:
        Image.fromarray(SCAN[:, :, 0]).save(tmp_path / name)
    assert find_scans([tmp_path]) == [tmp_path / name for name in names]


def test_numbered_stacks_are_scans_of_their_own(tmp_path):
    stacks = [writers.stack(tmp_path / f"eye{number}.tif", SCAN) for number in (1, 2)]
    assert find_scans([tmp_path]) == stacks


@pytest.mark.parametrize("name", FORMATS)
def test_scan_files_are_all_that_was_written(tmp_path, name):
    path, _ = writers.write(tmp_path, name, SCAN)
    assert sorted(scan_files(path)) == sorted(filter(Path.is_file, tmp_path.rglob("*")))


def test_scan_files_of_an_xml_file_and_of_a_missing_one(tmp_path):
    assert sorted(scan_files(writers.xml_export(tmp_path, SCAN) / "export.xml")) == sorted(tmp_path.iterdir())
    assert scan_files(tmp_path / "absent.mhd") == [tmp_path / "absent.mhd"]


@pytest.mark.parametrize(("name", "stem"), [("a.b.NII.gz", "a.b"), ("oct.mhd", "oct"), ("1.2.840.5", "1.2.840.5")])
def test_stem(name, stem):
    assert scan_stem(Path("scans") / name) == stem
