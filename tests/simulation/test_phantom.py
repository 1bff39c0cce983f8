import json

import nibabel
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from monai_ext.classes import LESIONS
from monai_ext.errors import UserError
from monai_ext.io import read_volume
from monai_ext.metrics import count_overlap
from monai_ext.simulation.phantom import phantom_volume, write_phantom
from monai_ext.simulation.scans import DEVICES
from monai_ext.simulation.section import IRF, PED, SHRM, SRF


def label_at(path):
    return np.asarray(nibabel.load(path).dataobj)


@given(device=st.sampled_from(list(DEVICES)), seed=st.integers(0, 2**32), bscans=st.integers(1, 6))
def test_every_volume_holds_every_class_in_its_field(device, seed, bscans):
    volume, label = phantom_volume(device, seed, shape=(150, 125, bscans))
    assert volume.voxels.shape == label.shape == (150, 125, bscans)
    assert label.dtype == np.uint8
    assert np.unique(label).tolist() == list(LESIONS.values)
    assert not label[:, [0, -1]].any()
    assert np.multiply(volume.spacing, label.shape) == pytest.approx(DEVICES[device].field)


def test_the_seed_decides_everything():
    first, again, other = (phantom_volume("target", seed, shape=(64, 64, 2)) for seed in (1, 1, 2))
    assert np.array_equal(first[0].voxels, again[0].voxels)
    assert np.array_equal(first[1], again[1])
    assert not np.array_equal(first[1], other[1])


def test_both_devices_measure_the_same_lesions_in_one_eye():
    def lesion_volumes(device):
        volume, label = phantom_volume(device, 3)
        return np.bincount(label.ravel())[1:] * np.prod(volume.spacing)

    assert lesion_volumes("source") == pytest.approx(lesion_volumes("target"), rel=0.1)


def test_lesions_continue_into_the_next_bscan():
    _, label = phantom_volume("source", 0, shape=(96, 96, 64))
    assert (count_overlap(label[..., 1:], label[..., :-1], len(LESIONS)).sum(0).dice > [0.6, 0.9, 0.9, 0.9]).all()


@pytest.mark.parametrize("device", DEVICES)
def test_labels_lie_on_what_the_scan_shows(device):
    volume, label = phantom_volume(device, 0, shape=(300, 250, 4))
    mean = {index: volume.voxels[label == index].mean() for index in (IRF, SRF, PED, SHRM)}
    assert max(mean[IRF], mean[SRF]) < mean[PED] < mean[SHRM]
    assert max(mean[IRF], mean[SRF]) < mean[SHRM] / 1.8


def test_the_target_device_has_a_brighter_and_noisier_vitreous():
    source, target = (phantom_volume(device, 0, shape=(128, 128, 2))[0].voxels[:, :8] for device in DEVICES)
    assert (source.dtype, target.dtype) == (np.uint16, np.uint8)
    assert (target / 255).mean() > 2 * (source / 65535).mean()
    assert (target / 255).std() > 2 * (source / 65535).std()


def test_bad_requests_name_the_cause():
    with pytest.raises(UserError, match="source, target"):
        phantom_volume("cirrus", 0)
    with pytest.raises(UserError, match="at least one"):
        phantom_volume("source", 0, shape=(8, 8, 0))


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    path = write_phantom(tmp_path_factory.mktemp("phantom"), training=2, validation=1, unlabeled=1, test=1, bscans=4)
    return path.parent, json.loads(path.read_text())


def test_the_data_list_keeps_subjects_and_target_labels_apart(written):
    _, datalist = written
    sections = [datalist[name] for name in ("training", "validation", "unlabeled", "test")]
    domains = [[entry["domain"] for entry in entries] for entries in sections]
    assert domains == [["source", "source"], ["source"], ["target"], ["source", "target"]]
    assert len({entry["subject"] for entries in sections for entry in entries}) == 6
    assert datalist["labels"] == {"0": "background", "1": "IRF", "2": "SRF", "3": "PED", "4": "SHRM"}
    (unlabeled,), (labelled,) = datalist["unlabeled"], datalist["target_training"]
    assert "label" not in unlabeled
    assert labelled == unlabeled | {"label": labelled["label"]}


def test_written_scans_are_read_with_their_geometry(written):
    folder, datalist = written
    for entry in datalist["test"]:
        volume, device = read_volume(folder / entry["image"]), DEVICES[entry["domain"]]
        assert volume.voxels.shape == (*device.shape[:2], 4)
        assert np.multiply(volume.spacing, volume.voxels.shape) == pytest.approx(device.field)


def test_simulated_graders_agree_in_part_and_differ_in_generosity(written):
    folder, datalist = written
    for entry in datalist["test"]:
        truth = label_at(folder / entry["label"])
        generous, strict = (count_overlap(label_at(folder / name), truth, 5).sum() for name in entry["other_labels"])
        assert 0.7 < generous.dice < 0.97
        assert 0.7 < strict.dice < 0.97
        assert strict.predicted < strict.truth < generous.predicted
