import gzip

import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk

from monai_ext.errors import UserError
from monai_ext.io import read_label, read_volume, write_mask
from tests.io import writers
from tests.io.writers import FORMATS, PATIENT, SPACING, retina

SCAN = retina()
TURN = nib.eulerangles.euler2mat(0.3, 0.1, 0.2)


def assert_overlays_in_itk(scan_path, mask_path):
    scan, mask = sitk.ReadImage(scan_path), sitk.ReadImage(mask_path)
    np.testing.assert_array_equal(sitk.GetArrayFromImage(mask), sitk.GetArrayFromImage(scan) > 100)
    assert mask.GetSpacing() == pytest.approx(scan.GetSpacing(), rel=1e-5)
    assert mask.GetOrigin() == pytest.approx(scan.GetOrigin(), abs=1e-5)
    assert mask.GetDirection() == pytest.approx(scan.GetDirection(), abs=1e-5)


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd"])
def test_a_mask_overlays_its_scan_and_reads_back(tmp_path, name, suffix):
    path, spacing = writers.write(tmp_path, name, SCAN)
    volume, target = read_volume(path, spacing), tmp_path / "out" / f"mask{suffix}"
    write_mask(volume.voxels > 100, volume, target)
    np.testing.assert_array_equal(read_label(target, volume), SCAN > 100)
    if path.is_dir() or path.suffix in (".vol", ".e2e", ".fda", ".fds"):
        assert sitk.ReadImage(target).GetSpacing() == pytest.approx(SPACING)
    elif name not in ("SCAN.NII.GZ", "deflated.dcm", "one_directory.tif"):
        assert_overlays_in_itk(path, target)


@pytest.mark.parametrize("codes", [(0, 0), (1, 0), (0, 2), (1, 1), (1, 2), (2, 1)])
@pytest.mark.parametrize(("unit", "scale"), [("mm", 1), ("micron", 1000)])
def test_oblique_nifti_overlays_whichever_form_a_tool_prefers(tmp_path, codes, unit, scale):
    image = nib.Nifti1Image(SCAN.T, None)
    steps = scale * np.array(SPACING[::-1])
    image.set_qform(nib.affines.from_matvec(TURN * steps, [1, 2, 3]), codes[0])
    image.set_sform(nib.affines.from_matvec(TURN.T * steps, [4, 5, 6]), codes[1])
    image.header.set_zooms(steps)
    image.header.set_xyzt_units(unit)
    nib.save(image, path := tmp_path / "scan.nii.gz")
    volume = read_volume(path)
    for name in ("mask.nii.gz", "mask.nii", "mask.nrrd"):
        write_mask(volume.voxels > 100, volume, tmp_path / name)
        assert_overlays_in_itk(path, tmp_path / name)
        np.testing.assert_array_equal(read_label(tmp_path / name, volume), SCAN > 100)
    scan, mask = nib.load(path), nib.load(tmp_path / "mask.nii.gz")
    np.testing.assert_array_equal(mask.affine, scan.affine)
    np.testing.assert_array_equal(mask.dataobj, scan.get_fdata() > 100)


def test_oblique_metaimage_overlays_in_itk_and_nibabel(tmp_path):
    path = writers.itk(tmp_path / "oct.mhd", SCAN, origin=(1, 2, 3), direction=TURN)
    write_mask(SCAN > 100, read_volume(path), tmp_path / "mask.nii.gz")
    assert_overlays_in_itk(path, tmp_path / "mask.nii.gz")
    expected = np.diag([-1, -1, 1, 1]) @ nib.affines.from_matvec(TURN * SPACING, [1, 2, 3])
    np.testing.assert_allclose(nib.load(tmp_path / "mask.nii.gz").affine, expected, atol=1e-6)


def test_large_values_survive_and_identifiers_do_not(tmp_path):
    volume = read_volume(writers.nifti(tmp_path / "scan.nii", SCAN))
    mask = 300 * writers.fluid().astype(np.int64)
    write_mask(mask, volume, path := tmp_path / "mask.nii.gz")
    np.testing.assert_array_equal(nib.load(path).dataobj, mask)
    assert nib.load(path).get_data_dtype() == np.uint16
    assert PATIENT.encode() not in gzip.decompress(path.read_bytes())


def test_a_refused_mask_leaves_nothing(tmp_path):
    volume = read_volume(writers.nifti(tmp_path / "scan.nii", SCAN))
    with pytest.raises(ValueError, match="shape"):
        write_mask(SCAN.T, volume, tmp_path / "mask.nii")
    with pytest.raises(UserError, match="this format"):
        write_mask(SCAN, volume, tmp_path / "mask.png")
    with pytest.raises(UserError, match="cannot be written"):
        write_mask(SCAN, volume, tmp_path / "scan.nii" / "mask.nii")
    assert [path.name for path in tmp_path.iterdir()] == ["scan.nii"]
