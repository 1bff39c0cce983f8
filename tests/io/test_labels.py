from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest
from PIL import Image

from monai_ext.errors import UserError
from monai_ext.io import UNGRADED, read_label, read_volume, scan_files
from monai_ext.io.orientation import to_file_order
from tests.io import writers
from tests.io.writers import SPACING, fluid, folder, nifti, retina

SCAN, MASK = retina(), fluid()
PLACED = nib.affines.from_matvec(nib.eulerangles.euler2mat(0.3, 0.1, 0.2) * SPACING, [5, -3, 2])


@pytest.fixture
def volume(tmp_path):
    return read_volume(nifti(tmp_path / "image.nii", SCAN, affine=PLACED))


@pytest.mark.parametrize(
    "name", ["micron.nii.gz", "oct.mhd", "packed.nrrd", "imagej.tif", "lzw.tiff", "png", "rgba", "tif"]
)
def test_any_format_gives_the_same_label(tmp_path, volume, name):
    np.testing.assert_array_equal(read_label(writers.write(tmp_path, name, MASK)[0], volume), MASK)


def test_floats_and_a_missing_spacing_are_fine(tmp_path, volume):
    label = read_label(nifti(tmp_path / "label.nii", 300 * MASK.astype(np.float32), (1, 1, 1)), volume)
    assert label.dtype.kind == "i"
    np.testing.assert_array_equal(label, 300 * MASK.astype(int))


def test_nan_is_ungraded(tmp_path, volume):
    label = read_label(nifti(tmp_path / "label.nii", np.where(np.arange(12) % 2, np.nan, MASK)), volume)
    np.testing.assert_array_equal(label, np.where(np.arange(12) % 2, UNGRADED, MASK.astype(int)))


@pytest.mark.parametrize("gap", [SPACING[2], 1])
def test_a_label_drawn_at_the_origin_lies_on_a_copy_with_reversed_rows(tmp_path, gap):
    """dcm2niix stores a DICOM file's rows from the bottom, and 3D Slicer puts that file at the origin."""
    copy = nib.Nifti1Image(SCAN, np.diag([-SPACING[0], -SPACING[1], SPACING[2], 1])).slicer[:, ::-1]
    nib.save(copy, tmp_path / "copy.nii")
    volume = read_volume(tmp_path / "copy.nii")
    label = read_label(writers.itk(tmp_path / "label.nrrd", MASK, (*SPACING[:2], gap)), volume)
    np.testing.assert_array_equal(to_file_order(label, volume.grid), MASK[:, ::-1])


@pytest.mark.parametrize("code", [0, 1])
def test_a_label_without_a_place_is_refused_beside_such_a_copy(tmp_path, code):
    copy = nib.Nifti1Image(SCAN[:, ::-1], None)
    copy.header.set_zooms(SPACING)
    copy.header.set_sform(nib.affines.from_matvec(np.diag([-SPACING[0], *SPACING[1:]]), [0.474, -0.19, -0.66]), code)
    nib.save(copy, tmp_path / "copy.nii")
    volume = read_volume(tmp_path / "copy.nii")
    with pytest.raises(UserError, match="its rows run against"):
        read_label(writers.itk(tmp_path / "label.nrrd", MASK, (1, 1, 1)), volume)


def test_a_cropped_label_is_padded(tmp_path, volume):
    nib.save(nib.Nifti1Image(MASK, PLACED).slicer[5:60, 30:50], tmp_path / "label.nii")
    np.testing.assert_array_equal(read_label(tmp_path / "label.nii", volume), MASK)


@pytest.mark.parametrize("value", [0.5, np.inf])
def test_fractions_are_refused(tmp_path, volume, value):
    with pytest.raises(UserError, match="not label values"):
        read_label(nifti(tmp_path / "label.nii", np.where(MASK, value, 0)), volume)


def test_a_reoriented_label_is_put_back(tmp_path, volume):
    nib.save(nib.Nifti1Image(MASK, PLACED).as_reoriented([[2, -1], [0, 1], [1, -1]]), tmp_path / "label.nii")
    np.testing.assert_array_equal(read_label(tmp_path / "label.nii", volume), MASK)


@pytest.mark.parametrize(
    ("mask", "affine"),
    [
        (MASK[:, :, 1:], PLACED),
        (MASK.T, np.eye(4)),
        (MASK, np.diag([0.012, 0.0035, 0.12, 1])),
        (MASK, PLACED @ nib.affines.from_matvec(np.eye(3), [0, 1, 0])),
        (MASK, PLACED @ np.diag([1, -1, 1, 1])),
        (MASK, PLACED @ np.diag([1.02, 1, 1, 1])),
    ],
)
def test_another_grid_is_refused(tmp_path, volume, mask, affine):
    with pytest.raises(UserError, match=r"label.nii: its grid differs from that of .*image.nii"):
        read_label(nifti(tmp_path / "label.nii", mask, affine=affine), volume)


def test_a_label_turns_with_its_scan(tmp_path):
    volume = read_volume(nifti(tmp_path / "image.nii", SCAN[:, ::-1].T, SPACING[::-1]))
    volume = replace(volume, grid=replace(volume.grid, flipped=(False, True, False)))
    for path in (nifti(tmp_path / "label.nii", MASK[:, ::-1].T, (1, 1, 1)), folder(tmp_path / "masks", MASK[:, ::-1])):
        np.testing.assert_array_equal(read_label(path, volume), MASK)


@pytest.mark.parametrize("suffix", ["png", "tif", "bmp"])
def test_palettes_are_read_by_index_and_colours_are_refused(tmp_path, suffix):
    volume = read_volume(nifti(tmp_path / "image.nii", SCAN[:, :, :1]))
    image, path = Image.fromarray(MASK[:, :, 0].T), tmp_path / f"mask.{suffix}"
    image.putpalette([0, 0, 0, 255, 0, 0, 0, 0, 255])
    image.save(path)
    np.testing.assert_array_equal(read_label(path, volume), MASK[:, :, :1])
    Image.fromarray(MASK[:, :, 0].T > 0).save(path)
    np.testing.assert_array_equal(read_label(path, volume), MASK[:, :, :1])
    image.convert("RGB").save(path)
    with pytest.raises(UserError, match="colour mask"):
        read_label(path, volume)


def partial(indices):
    return np.where(np.isin(np.arange(12), indices), 255 * (MASK > 0), UNGRADED)


@pytest.mark.parametrize("name", ["bscan_{}.png", "Mask-{:03}.bmp"])
@pytest.mark.parametrize("graded", [[2], [1, 4, 10]])
def test_some_bscans_match_by_name_or_number(tmp_path, name, graded):
    volume = read_volume(folder(tmp_path / "scan", SCAN, first=101), SPACING)
    masks = folder(tmp_path / "masks", np.uint8(255) * (MASK > 0), name, first=101, only=graded)
    np.testing.assert_array_equal(read_label(masks, volume), partial(graded))


@pytest.mark.parametrize(("first", "graded"), [(0, [0, 3]), (1, [3, 11])])
def test_numbers_count_from_where_they_must(tmp_path, volume, first, graded):
    masks = folder(tmp_path / "masks", np.uint8(255) * (MASK > 0), first=first, only=graded)
    np.testing.assert_array_equal(read_label(masks, volume), partial(graded))


def test_ambiguous_numbers_need_a_statement(tmp_path, volume):
    masks = folder(tmp_path / "masks", np.uint8(255) * (MASK > 0), only=[3, 4])
    with pytest.raises(UserError, match="from 0 or from 1"):
        read_label(masks, volume)
    (masks / "first_bscan.txt").write_text("1\n")
    np.testing.assert_array_equal(read_label(masks, volume), partial([3, 4]))
    assert masks / "first_bscan.txt" in scan_files(masks)


def test_a_mask_beyond_the_scan_is_named(tmp_path, volume):
    with pytest.raises(UserError, match=r"bscan_20.png belongs to none"):
        read_label(folder(tmp_path / "masks", MASK, first=10, only=[0, 10]), volume)


def test_a_lone_mask_with_several_numbers_is_matched_by_name_or_refused(tmp_path):
    volume, mask = read_volume(folder(tmp_path / "scan", SCAN, "eye7_{}_v2.png"), SPACING), np.uint8(255) * (MASK > 0)
    named = folder(tmp_path / "named", mask, "eye7_{}_v2_mask.png", only=[3])
    np.testing.assert_array_equal(read_label(named, volume), partial([3]))
    with pytest.raises(UserError, match="several numbers"):
        read_label(folder(tmp_path / "other", mask, "bscan_{}_grader1.png", only=[3]), volume)


def test_a_stray_mask_does_not_stand_in_for_a_missing_one(tmp_path, volume):
    masks = folder(tmp_path / "masks", MASK, first=0)
    (masks / "bscan_2.png").rename(masks / "bscan_99.png")
    with pytest.raises(UserError, match=r"bscan_99.png belongs to none"):
        read_label(masks, volume)
