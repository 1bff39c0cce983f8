from dataclasses import replace

import numpy as np
import pytest
import torch

from monai_ext.engines import RetinaInferer, set_up_device
from monai_ext.errors import UserError
from monai_ext.runs.model import Model
from monai_ext.simulation.phantom import phantom_volume


@pytest.fixture(scope="module")
def segment(trained_run):
    model, device = Model(trained_run), set_up_device()
    network = model.for_inference(model.network(), device)
    inferer = RetinaInferer(view=model.view, classes=model.classes, outputs=model.outputs, device=device)
    return lambda volume, **options: inferer(volume, network, **options).mask


@pytest.fixture(scope="module")
def case():
    return phantom_volume("source", 100, shape=(384, 256, 20))


def nanolitres(volume, mask):
    return np.count_nonzero(mask) * np.prod(volume.spacing) * 1000


def test_the_mask_lies_on_the_fluid(segment, case):
    volume, label = case
    mask = segment(volume)
    assert 2 * np.sum((mask > 0) & (label > 0)) / (np.sum(mask > 0) + np.sum(label > 0)) > 0.5


def test_a_finer_grid_gives_the_same_volume(segment, case):
    volume, (lateral, axial, gap) = case[0], case[0].spacing
    spacing = volume.spacing._make((lateral / 2, axial / 3, gap))
    finer = replace(volume, voxels=volume.voxels.repeat(2, 0).repeat(3, 1), spacing=spacing)
    assert nanolitres(finer, segment(finer)) == pytest.approx(nanolitres(volume, segment(volume)), rel=0.05)


@pytest.mark.parametrize("mode", ["constant", "noise"])
def test_more_empty_depth_gives_the_same_volume(segment, case, mode):
    volume = case[0]
    empty = np.tile(volume.voxels[:, :7], (1, 31, 1)) * (mode == "noise")
    deeper = replace(volume, voxels=np.concatenate([empty, volume.voxels, empty], axis=1))
    assert nanolitres(deeper, segment(deeper)) == pytest.approx(nanolitres(volume, segment(volume)), rel=0.05)


def test_chosen_bscans_are_segmented_as_in_the_whole_scan(segment, case):
    whole, part = segment(case[0]), segment(case[0], bscans=[9, 11])
    assert np.mean(part[..., [9, 11]] != whole[..., [9, 11]]) < 1e-3 < np.mean(part[..., [9, 11]] > 0)
    assert not np.delete(part, [9, 11], axis=2).any()


def test_cuda_is_used_when_present():
    assert set_up_device().type == ("cuda" if torch.cuda.is_available() else "cpu")


@pytest.mark.parametrize("name", ["gpu", "cuda:99"])
def test_a_device_that_is_not_there_is_named(name):
    with pytest.raises(UserError, match=f"device '{name}' is not available"):
        set_up_device(name)
