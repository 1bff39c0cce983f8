from dataclasses import replace

import numpy as np
import pytest
import torch

import monai_ext
from benchmarks import faults
from monai_ext.anatomy.survey import survey
from monai_ext.classes import LESIONS
from monai_ext.measure.eyes import Eye
from monai_ext.measure.measurements import Measurements
from monai_ext.measure.novelty import novelty
from monai_ext.measure.quality import QUALITY_COLUMNS, edge_fluid_share, signal_db
from monai_ext.networks import UNet
from monai_ext.simulation import random_eye
from monai_ext.simulation.scans import scan_eye
from monai_ext.transforms.view import FLOOR, PEAK, RetinaView


@pytest.fixture(scope="module")
def volume():
    volume = scan_eye(random_eye(1, "oedema"), shape=(384, 256, 3)).volume
    return replace(volume, voxels=(volume.voxels >> 8).astype(np.uint8), pattern="line")


@pytest.fixture(scope="module")
def starter():
    return monai_ext.load(device="cpu")


def test_a_good_scan_has_every_measure_and_needs_no_look(starter, volume):
    prediction = starter.run(survey(volume))
    assert all(np.isfinite(prediction.quality[column]) for column in QUALITY_COLUMNS)
    assert prediction.reasons == []


@pytest.mark.parametrize(("fault", "reason"), [(faults.low_signal, "low signal"), (faults.blink, "blink")])
def test_a_poor_scan_is_marked_with_its_cause(starter, volume, fault, reason):
    prediction = starter.run(survey(replace(volume, voxels=fault(volume.voxels.T, np.random.default_rng(0)).T)))
    assert (prediction.status, reason in prediction.reasons) == ("review", True)


def test_a_scan_that_is_lost_in_noise_has_no_figures(starter, volume):
    noisy = 0.25 * volume.voxels + np.random.default_rng(0).normal(0, 10, volume.voxels.shape)
    prediction = starter.run(survey(replace(volume, voxels=noisy)))
    assert prediction.measurements.of_scan()["fluid_max_area_mm2"] is None
    assert prediction.quality["unmeasured_share"] == 1


@pytest.mark.parametrize("noise", [0.02, 0.1])
def test_signal_is_contrast_over_noise(noise):
    layers = torch.rand(128, 1, generator=torch.Generator().manual_seed(0))
    bands = layers + noise * torch.randn(4, 128, 300, generator=torch.Generator().manual_seed(1))
    expected = 20 * np.log10((PEAK - FLOOR) / noise)
    assert signal_db(bands, RetinaView(pixel_mm=(0.008, 0.02), height=128)) == pytest.approx(expected, abs=0.3)


@pytest.mark.parametrize(
    ("ascans", "depths", "expected"),
    [
        (np.s_[60:65], np.s_[50:60], 0),
        (np.s_[:5], np.s_[50:60], 0.25),
        (np.s_[295:300], np.s_[50:60], 0.25),
        (np.s_[60:65], np.s_[:10], 0.25),
    ],
    ids=["inside", "at the side", "beside a gap", "at the top"],
)
def test_fluid_at_the_edge_is_a_share_of_all_fluid(volume, ascans, depths, expected):
    mask, measured = np.zeros_like(volume.voxels), np.ones((384, 3), bool)
    mask[150:165, 100:110], mask[ascans, depths], mask[:5, 200:], measured[300:320] = 1, 2, 3, False
    measurements = Measurements(replace(volume, measured=measured), mask, LESIONS, Eye())
    assert edge_fluid_share(mask, measurements) == pytest.approx(expected)


def test_novelty_is_the_distance_from_what_batch_norm_has_seen():
    torch.manual_seed(0)
    network, seen = UNet(out_channels=2, channels=(4, 8), norm="batch"), torch.rand(4, 1, 32, 32)
    with torch.no_grad():
        for _ in range(100):
            network.encode(seen)
    network.eval()
    assert novelty(network, seen) < 0.01 < novelty(network, seen**1.2) < novelty(network, seen**4)
    assert novelty(UNet(out_channels=2, channels=(4, 8)), seen) is None
