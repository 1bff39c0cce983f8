import nibabel as nib
import numpy as np
import pytest
from monai.transforms import LoadImage, LoadImaged

from monai_ext.io.reader import OCTReader
from tests.io import writers
from tests.io.writers import SPACING, retina

SCAN = retina()


@pytest.mark.parametrize("name", ["scan.dcm", "1.2.840.5", "micron.nrrd", "png", "lzw.tiff"])
def test_stock_load_image_gets_axes_and_spacing(tmp_path, name):
    path, spacing = writers.write(tmp_path, name, SCAN)
    image = LoadImaged("image", reader=OCTReader(spacing), ensure_channel_first=True)({"image": path})["image"]
    np.testing.assert_array_equal(image, SCAN[None])
    assert image.pixdim.tolist() == pytest.approx(SPACING)


def test_the_affine_keeps_every_voxel_in_its_place(tmp_path):
    affine = nib.affines.from_matvec(np.diag(SPACING[::-1]), [1, 2, 3])
    image = LoadImage(reader=OCTReader())(writers.nifti(tmp_path / "scan.nii", SCAN.T, affine=affine))
    np.testing.assert_array_equal(image, SCAN)
    np.testing.assert_allclose(image.affine.numpy() @ [7, 5, 3, 1], affine @ [3, 5, 7, 1], atol=1e-6)
