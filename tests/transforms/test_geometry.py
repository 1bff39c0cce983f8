import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from monai_ext.classes import IGNORE
from monai_ext.transforms import RandBandCropd, RandWarpd


def test_the_papers_ranges():
    maps = RandWarpd("image").set_random_state(0).draw(4000, 1.0)
    zoom, shift = 1 / maps[:, 1, 1], maps[:, :, 2] / 2
    assert (maps[:, 0, 0] < 0).mean() == pytest.approx(0.5, abs=0.03)
    assert (zoom.min(), zoom.max()) == pytest.approx((1, 1.5), abs=0.01)
    assert (shift.min(), shift.max()) == pytest.approx((-0.25, 0.25), abs=0.01)


def test_a_flip_is_exact():
    data = {"image": torch.rand(2, 1, 6, 10), "label": torch.randint(3, (2, 1, 6, 10), dtype=torch.uint8)}
    flipped = RandWarpd("image", labels={"image": "label"}, flip=1, shift=0, zoom=(1, 1))(data)
    assert torch.allclose(flipped["image"], data["image"].flip(3), atol=1e-5)
    assert torch.equal(flipped["label"], data["label"].flip(3))


@given(st.integers(0, 99))
def test_labels_move_as_pytorchs_affine_grid_moves_them(seed):
    labels = torch.randint(4, (3, 1, 12, 20), generator=torch.Generator().manual_seed(seed)).float()
    warp = RandWarpd("image", labels={"image": "label"}, shift=0, zoom=(1.5, 2), stretch=0.1, shear=0.2)
    maps = torch.tensor(warp.set_random_state(seed).draw(3, 20 / 12)).float()
    grid = functional.affine_grid(maps, labels.shape, align_corners=False)
    expected = functional.grid_sample(labels, grid, mode="nearest", align_corners=False)
    moved = warp.set_random_state(seed)({"image": labels / 4, "label": labels})["label"]
    assert (moved == expected).float().mean() > 0.99


def test_ungraded_never_turns_into_background():
    data = {"image": torch.rand(8, 1, 16, 16), "label": torch.full((8, 1, 16, 16), IGNORE, dtype=torch.uint8)}
    assert (RandWarpd("image", labels={"image": "label"}, zoom=(0.5, 2))(data)["label"] == IGNORE).all()


@given(st.integers(1, 40), st.integers(1, 40), st.integers(0, 99))
def test_a_crop_keeps_image_and_label_together_and_pads_as_ungraded(rows, columns, seed):
    band = np.random.default_rng(seed).integers(4, size=(1, rows, columns), dtype=np.uint8)
    crop = RandBandCropd("image", size=(16, 24), fluid_prob=0.5).set_random_state(seed)({"image": band, "label": band})
    graded = crop["label"] != IGNORE
    assert graded.shape == (1, 16, 24)
    assert graded.sum() == min(rows, 16) * min(columns, 24)
    assert np.array_equal(crop["image"][graded], crop["label"][graded])


def test_a_crop_around_fluid_finds_a_single_pixel():
    label = np.zeros((1, 100, 300), np.uint8)
    label[0, 3, 290] = 2
    crop = RandBandCropd("image", size=(16, 16), fluid_prob=1).set_random_state(0)
    assert all(crop({"image": label, "label": label})["label"].max() == 2 for _ in range(20))


def test_bands_of_two_heights_align_in_their_middles():
    tall = np.arange(64, dtype=np.uint8).reshape(1, 64, 1)
    crop = RandBandCropd(["image", "image_pair"], size=(8, 1))({"image": tall[:, 16:48], "image_pair": tall})
    assert np.array_equal(crop["image"], crop["image_pair"])
