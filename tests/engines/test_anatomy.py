"""The inferer's own logic, with networks whose outputs are known."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from ignite.engine import Events

from monai_ext.classes import OUTSIDE, Classes
from monai_ext.engines import ReadAhead, RetinaInferer, ScanDataset, ScanSegmenter
from monai_ext.engines.doubt import count_pixels, expected_dice_loss
from monai_ext.engines.inferer import Anatomy
from monai_ext.transforms import RetinaView
from monai_ext.volume import FileGrid, Spacing, Volume

CLASSES = Classes(("background", "IRF"), (0, 1))
OUTPUTS = (*CLASSES.names, "SRF", *OUTSIDE)
VIEW = RetinaView(pixel_mm=(0.008, 0.02), height=96)
ILM, THICKNESS = 100 + np.arange(150) // 5, 70


@pytest.fixture(scope="module")
def volume():
    """A bright, tilted slab."""
    depth = np.arange(300)
    slab = (depth >= ILM[:, None]) & (depth < ILM[:, None] + THICKNESS)
    voxels = 150 * slab[..., None] + np.random.default_rng(0).integers(0, 60, (150, 300, 2))
    return Volume(voxels.astype(np.uint8), Spacing(0.012, 0.004, 0.1), Path("slab"), FileGrid(np.eye(4)))


def network_of(*within):
    """It knows the slab's anatomy, and gives all of the slab these probabilities of background, IRF and SRF."""

    def network(images):
        slab = (images > 0.37).float()
        above = (slab.cumsum(2) == 0).float()
        inside = [slab * probability for probability in within]
        return torch.cat([*inside, above, 1 - slab - above], 1).clamp(min=1e-6).log()

    return network


def all_fluid(images):
    return torch.cat([torch.zeros_like(images), torch.full_like(images, 9)], 1)


def predict(volume, network, **settings):
    return RetinaInferer(view=VIEW, classes=CLASSES, precision="float32", **settings)(volume, network)


def test_surfaces_lie_on_the_scans_own_grid_and_only_in_its_window(volume):
    framed = np.pad(volume.voxels, ((40, 10), (30, 5), (0, 0)), constant_values=255)
    window = slice(40, 190), slice(30, 330)
    found = predict(replace(volume, voxels=framed, window=window), network_of(0, 1, 0), outputs=OUTPUTS)
    assert np.abs(found.surfaces.ilm[40:190].T - (ILM + 30)).mean() < 0.8
    assert np.abs(found.surfaces.bruch[40:190].T - (ILM + 30 + THICKNESS)).mean() < 0.8
    assert np.isnan(np.delete(found.surfaces.ilm, window[0], axis=0)).all()
    assert (
        np.count_nonzero(found.mask)
        == np.count_nonzero(found.mask[window])
        == pytest.approx(150 * THICKNESS * 2, rel=0.03)
    )
    assert np.mean(found.probabilities(1).argmax(0) != found.mask[..., 1]) < 0.003
    np.testing.assert_allclose(found.probabilities(1).sum(0), 1, atol=1e-5)


@pytest.mark.parametrize(
    ("within", "is_fluid"), [((0.3, 0.4, 0.3), False), ((0.2, 0.6, 0.2), True), ((0, 0, 1), False)]
)
def test_further_outputs_add_to_the_background(volume, within, is_fluid):
    assert predict(volume, network_of(*within), outputs=OUTPUTS).mask.any() == is_fluid


@pytest.mark.parametrize("view", [VIEW, RetinaView(pixel_mm=(0.01, 0.03), height=80)])
def test_a_model_without_anatomy_finds_nothing_outside_the_retina(volume, view):
    found = predict(volume, all_fluid, anatomy=Anatomy(view, network_of(1, 0, 0)))
    depth = np.arange(300)[:, None] + 0.5
    inside = (depth >= found.surfaces.ilm[:, None]) & (depth <= found.surfaces.bruch[:, None])
    np.testing.assert_array_equal(found.mask, inside)
    assert np.count_nonzero(found.mask) == pytest.approx(150 * THICKNESS * 2, rel=0.03)


def test_a_bscan_without_a_retina_is_unmeasured_and_not_dry(volume):
    voxels = volume.voxels.copy()
    voxels[..., 1] = np.random.default_rng(1).integers(0, 60, voxels.shape[:2])
    found = predict(replace(volume, voxels=voxels), network_of(0, 1, 0), outputs=OUTPUTS)
    assert (found.status, found.reasons) == ("review", ["blank B-scans"])
    assert found.volume.measured.mean(axis=0).tolist() == [1, 0]
    assert np.isnan(found.surfaces.ilm).mean(axis=0).tolist() == [0, 1]


def test_doubt_follows_how_sure_the_model_is_and_not_the_size():
    def doubt(pixels, probability):
        fluid = torch.full((1, 100, 300), 0.001)
        fluid.view(-1)[:pixels] = probability
        return expected_dice_loss(*np.multiply(count_pixels(torch.cat([1 - fluid, fluid])), 0.008 * 0.02))

    assert doubt(0, 0) == doubt(20_000, 0.99) == 0
    assert doubt(2000, 0.6) == pytest.approx(0.4 / (2 * 0.6 + 0.4), rel=0.02)
    assert doubt(2000, 0.6) == pytest.approx(doubt(20_000, 0.6), rel=0.02)
    assert doubt(20_000, 0.9) < doubt(200, 0.6) < doubt(200, 0.4)


@pytest.mark.parametrize("stage", ["reading", "network"])
@pytest.mark.parametrize(
    ("fault", "cause"),
    [(lambda: np.empty(2**60, np.uint8), "memory"), (lambda: torch.empty(2**58), "memory"), (lambda: 1 / 0, "a bug")],
)
def test_one_scans_failure_does_not_end_the_batch(volume, stage, fault, cause):
    faults = [fault]

    def once(value):
        return faults.pop()() if faults else value

    network = torch.nn.Module()
    network.forward = lambda images: all_fluid(once(images))
    items = [{"path": Path(name), "image": volume} for name in ("first", "second")]
    engine = ScanSegmenter(
        device="cpu",
        val_data_loader=ReadAhead(ScanDataset(items, [once] if stage == "reading" else [])),
        network=network,
        inferer=RetinaInferer(view=VIEW, classes=CLASSES),
    )
    outputs = []
    engine.add_event_handler(Events.ITERATION_COMPLETED, lambda: outputs.append(engine.state.output))
    engine.run()
    assert outputs[0]["error"].startswith("first: ")
    assert cause in outputs[0]["error"]
    assert outputs[1]["pred"].mask.any()
