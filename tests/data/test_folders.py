import numpy as np
import pytest
from PIL import Image

from monai_ext.classes import IGNORE, Classes
from monai_ext.cli import main
from monai_ext.data.cases import read_case
from monai_ext.data.datalist import load_datalist
from monai_ext.data.folders import datalist_from_folders
from monai_ext.errors import UserError
from monai_ext.io import find_scans
from tests.data.scans import SPACING, block, case, speckle, write_nifti


def write_png(path, bscan):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(bscan.T).save(path)


def test_three_folders_make_a_list_that_loads(tmp_path):
    case(tmp_path, "a")
    write_nifti(tmp_path / "images/b.nii.gz", speckle("b"))
    write_nifti(tmp_path / "target/a.nii.gz", speckle("t"))
    datalist = datalist_from_folders(
        tmp_path / "images", tmp_path / "labels", [tmp_path / "target"], classes=["IRF"], unlabeled_spacing=SPACING
    )
    assert datalist.classes == Classes(["background", "IRF"], [0, 1])
    assert [(section, entry.subject, entry.domain, entry.spacing) for section, entry in datalist.entries()] == [
        ("training", "images/a", "source", None),
        ("unlabeled", "b", "source", None),
        ("unlabeled", "target/a", "target", SPACING),
    ]
    datalist.save(tmp_path / "list.json")
    assert load_datalist(tmp_path / "list.json") == datalist


@pytest.mark.parametrize(
    ("image", "mask", "masks"),
    [
        ("x/{}.nii.gz", "y/{}_seg.nii", "y"),
        ("x/{}_0000.nii.gz", "y/{}.nii.gz", "y"),
        ("x/IMG_{}.nii.gz", "y/Mask-{}.nii.gz", "y"),
        ("x/{}/oct.nii.gz", "y/{}/oct.nii.gz", "y"),
        ("x/{}/oct.nii.gz", "x/{}/mask.nii.gz", "x"),
        ("x/{}.nii.gz", "x/{}_mask.nii.gz", "x"),
        ("x/{}.nii.gz", "x/masks/{}.nii.gz", "x/masks"),
    ],
)
def test_scans_and_masks_pair_by_name(tmp_path, image, mask, masks):
    pairs = [
        (write_nifti(tmp_path / image.format(name), speckle(name)), write_nifti(tmp_path / mask.format(name), block()))
        for name in ("p1", "p10")
    ]
    datalist = datalist_from_folders(tmp_path / "x", tmp_path / masks)
    assert {(entry.image, entry.label) for _, entry in datalist.entries()} == set(pairs)


def test_subfolders_of_pictures_are_volumes_with_sparse_masks(tmp_path):
    for name in "ab":
        for index in range(4):
            write_png(tmp_path / f"images/{name}/slice{index}.png", speckle(name)[:, :, index])
        write_png(tmp_path / f"masks/{name}/2.png", block(255)[:, :, 2])
    datalist = datalist_from_folders(tmp_path / "images", tmp_path / "masks", classes=["IRF"], spacing=SPACING)
    assert [entry.subject for entry in datalist.training] == ["a", "b"]
    expected = block()
    expected[:, :, [0, 1, 3]] = IGNORE
    np.testing.assert_array_equal(read_case(datalist.training[0], datalist)[1], expected)


@pytest.mark.parametrize(
    ("image", "mask", "count"),
    [
        ("x/bscan{n}.png", "y/bscan{n}.png", 1),
        ("x/{eye}_bscan{n}.png", "y/{eye}_bscan{n}_mask.png", 2),
        ("x/{eye}/bscan{n}.png", "x/{eye}/mask_bscan{n}.png", 2),
        ("x/{eye}/bscan{n}.png", "y/SegmentationClass/{eye}/bscan{n}.png", 2),
    ],
)
def test_pictures_are_the_scans_that_predict_finds(tmp_path, image, mask, count):
    """Each eye is a few selected B-scans, of which one is graded."""
    for eye in ("OD", "OS"):
        for index, number in enumerate((3, 4, 17, 40)):
            write_png(tmp_path / image.format(eye=eye, n=number), speckle(eye)[:, :, index])
        write_png(tmp_path / mask.format(eye=eye, n=17), block(255)[:, :, 2])
    if "Segmentation" in mask:
        (tmp_path / "y/labelmap.txt").write_text("IRF:255,255,255::")
    datalist = datalist_from_folders(tmp_path / "x", tmp_path / mask[0], classes=["IRF"], spacing=SPACING)
    assert [entry.image for entry in datalist.training] == find_scans([tmp_path / "x"])
    assert len(datalist.training) == count
    expected = block()
    expected[:, :, [0, 1, 3]] = IGNORE
    np.testing.assert_array_equal(read_case(datalist.training[-1], datalist)[1], expected)


def test_the_command_keeps_a_patients_visits_together_and_says_so(tmp_path, capsys):
    for name in ("patient_A/visit01", "patient_A/visit02", "patient_B/visit01"):
        case(tmp_path, name)
    folders = ["--images", f"{tmp_path}/images", "--masks", f"{tmp_path}/labels", "--output", f"{tmp_path}/list.json"]
    assert main(["datalist", *folders, "--field_mm", "1x0.5x1", "--override_header"]) == 0
    assert "patient_A: patient_A/visit01.nii.gz, patient_A/visit02.nii.gz" in capsys.readouterr().err
    datalist = load_datalist(tmp_path / "list.json")
    assert [entry.subject for entry in datalist.training] == ["patient_A", "patient_A", "patient_B"]
    assert read_case(datalist.training[0], datalist)[0].spacing == (1 / 24, 0.5 / 32, 1 / 3)


def test_pictures_of_several_eyes_are_separate_bscans(tmp_path):
    for name in ("eye_1", "eye_2"):
        write_png(tmp_path / f"images/{name}.jpg", speckle(name)[:, :, 1])
        write_png(tmp_path / f"masks/{name}.png", block(255)[:, :, 1])
    datalist = datalist_from_folders(tmp_path / "images", tmp_path / "masks", spacing=SPACING[:2])
    assert [entry.subject for entry in datalist.training] == ["eye_1", "eye_2"]
    np.testing.assert_array_equal(read_case(datalist.training[1], datalist)[1], block()[:, :, 1:2])


def test_stray_and_ambiguous_masks_are_all_named(tmp_path):
    case(tmp_path, "a")
    for name in ("a_seg", "typo"):
        write_nifti(tmp_path / f"labels/{name}.nii.gz", block())
    with pytest.raises(UserError, match=r"(?s)2 problems.*a_seg.nii.gz could be its mask.*typo.nii.gz: no scan"):
        datalist_from_folders(tmp_path / "images", tmp_path / "labels")


@pytest.mark.parametrize(
    ("folders", "expected"),
    [
        (("images", "gone", "images"), "gone: is not a folder"),
        (("images", "empty", "images"), "empty: no mask is named like a scan"),
        (("images", "labels", "empty"), "empty: "),
    ],
)
def test_a_wrong_folder_is_named(tmp_path, folders, expected):
    case(tmp_path, "a")
    (tmp_path / "empty").mkdir()
    images, masks, *unlabeled = (tmp_path / folder for folder in folders)
    with pytest.raises(UserError, match=expected):
        datalist_from_folders(images, masks, unlabeled)
