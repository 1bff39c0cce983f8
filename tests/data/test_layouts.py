import json

import numpy as np
import pytest
import SimpleITK as sitk

from monai_ext.data.cases import read_case
from monai_ext.data.datalist import load_datalist
from monai_ext.errors import UserError
from tests.data.scans import SPACING, block, speckle, write_nifti


def write_metaimage(path, array):
    path.parent.mkdir(parents=True, exist_ok=True)
    image = sitk.GetImageFromArray(array.T)
    image.SetSpacing(SPACING)
    sitk.WriteImage(image, path)


def test_retouch_as_it_is(tmp_path):
    for folder in ("TrainingSet-Cirrus/TRAIN001", "TrainingSet-Topcon/TRAIN049", "Test/Spectralis/TEST015"):
        write_metaimage(tmp_path / folder / "oct.mhd", speckle(folder))
        if "TRAIN" in folder:
            write_metaimage(tmp_path / folder / "reference.mhd", block(3))
    datalist = load_datalist(tmp_path)
    assert datalist.classes.names == ("background", "IRF", "SRF", "PED")
    assert [(section, entry.image.parent.name, entry.domain) for section, entry in datalist.entries()] == [
        ("training", "TRAIN001", "cirrus"),
        ("training", "TRAIN049", "topcon"),
        ("unlabeled", "TEST015", "spectralis"),
    ]
    assert len({entry.subject for _, entry in datalist.entries()}) == 3
    np.testing.assert_array_equal(read_case(datalist.training[0], datalist)[1], block(3))


LISTED = {
    "name": "OCT",
    "relase": "1.0",
    "tensorImageSize": "3D",
    "modality": {"0": "OCT"},
    "labels": {"0": "background", "1": "IRF"},
    "numTraining": 1,
    "training": [{"image": "./imagesTr/oct_1.nii.gz", "label": "./labelsTr/oct_1.nii.gz"}],
    "test": ["./imagesTs/oct_2.nii.gz", "./imagesTs/oct_3.nii.gz"],
}
NNUNET_2 = {"channel_names": {"0": "OCT"}, "labels": {"background": 0, "IRF": 1}, "file_ending": ".nii.gz"}


@pytest.mark.parametrize(
    ("document", "channel"), [(LISTED, ""), (LISTED, "_0000"), (NNUNET_2, "_0000")], ids=["msd", "nnunet1", "nnunet2"]
)
def test_decathlon_and_nnunet_as_they_are(tmp_path, document, channel):
    names = ("imagesTr/oct_1", "imagesTs/oct_2", "imagesTs/oct_3")
    images = [write_nifti(tmp_path / f"{name}{channel}.nii.gz", speckle(name)) for name in names]
    labels = [write_nifti(tmp_path / f"{name}.nii.gz", block()) for name in ("labelsTr/oct_1", "labelsTs/oct_2")]
    (tmp_path / f"imagesTr/._oct_1{channel}.nii.gz").write_text("left by macOS")
    (tmp_path / "dataset.json").write_text(json.dumps(document))
    datalist = load_datalist(tmp_path)
    assert datalist == load_datalist(tmp_path / "dataset.json")
    assert datalist.classes.names == ("background", "IRF")
    assert [(section, entry.image, entry.label) for section, entry in datalist.entries()] == [
        ("training", images[0], labels[0]),
        ("test", images[1], labels[1]),
        ("test", images[2], None),
    ]


def test_several_channels_are_refused(tmp_path):
    (tmp_path / "dataset.json").write_text(json.dumps(NNUNET_2 | {"channel_names": {"0": "OCT", "1": "OCTA"}}))
    with pytest.raises(UserError, match="2 channels"):
        load_datalist(tmp_path)


def test_any_other_folder_points_to_the_datalist_command(tmp_path):
    with pytest.raises(UserError, match="segclr-oct datalist --images"):
        load_datalist(tmp_path)
