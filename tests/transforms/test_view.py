import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from monai_ext.transforms.view import RetinaView, middle_rows
from monai_ext.volume import Spacing

SPACING = Spacing(0.01, 0.004, 0.1)
VIEW = RetinaView(pixel_mm=(0.008, 0.02), height=96)


def eye(tilt=0.0, curve=0.0, swelling=0.0, depth=900):
    """A (1, depth, 400) B-scan, and its labels: 1 for the retina, 2 for a dark cyst under a thin roof."""
    x, rows = np.linspace(-1, 1, 400), np.arange(depth)[:, None]
    bottom = 0.62 * depth + tilt * x - curve * x**2
    top = bottom - 70 - swelling * np.exp(-((x / 0.35) ** 2))
    label = ((rows >= top) & (rows < bottom)).astype(np.uint8)
    label[(rows >= top + 12) & (rows < bottom - 30) & (np.abs(x) < 0.25)] = 2
    image = np.choose(label, [20, 120, 25]) + 90 * (label == 1) * (rows > bottom - 12)
    return (image + np.random.default_rng(0).integers(-15, 15, image.shape)).astype(np.uint8)[None], label[None]


def round_trip(image, label, spacing=SPACING):
    bands = VIEW(image, spacing)
    placed = bands.place_labels(label)[0, middle_rows(bands.images.shape[1], bands.heights[0])]
    restored = np.zeros_like(label[0])
    bands.restore(0, functional.one_hot(placed.long() % 255, 3).permute(2, 0, 1).float(), restored)
    return restored


@given(st.floats(-200, 200), st.floats(-100, 100), st.floats(0, 350))
def test_no_part_of_a_tilted_curved_or_swollen_retina_is_cut_off(tilt, curve, swelling):
    image, label = eye(tilt, curve, swelling)
    restored = round_trip(image, label)
    lost = ((label[0] > 0) & (restored == 0)).sum(0)
    # Resampling moves a boundary by a pixel or two, and a steep one by more.
    assert lost.max() <= 6
    assert (restored == 2).sum() == pytest.approx((label == 2).sum(), rel=0.04)


def test_a_tilted_retina_is_flattened_into_the_smallest_band():
    assert VIEW(eye(tilt=200, curve=80)[0], SPACING).heights == [96]


@pytest.mark.parametrize("fill", ["noise", "black", "white"])
def test_empty_depth_and_borders_do_not_change_the_band(fill):
    image = eye(tilt=20, depth=400)[0]
    extra = {"noise": np.tile(image[:, :100], (1, 3, 1)), "black": 0, "white": 255}[fill] + np.zeros((1, 300, 400))
    plain, padded = VIEW(image, SPACING), VIEW(np.concatenate([extra, image, extra], axis=1), SPACING)
    assert padded.heights == plain.heights
    assert (padded.centres - 150 - plain.centres).abs().max() <= 1
    assert padded.images.numpy().mean() == pytest.approx(plain.images.numpy().mean(), rel=0.02)


@pytest.mark.parametrize("convert", [lambda x: x.astype(np.uint16) * 257, lambda x: x / 255, lambda x: x - 1000.0])
def test_bit_depth_and_offset_do_not_change_the_band(convert):
    image = eye(tilt=50, swelling=100)[0]
    assert torch.allclose(VIEW(convert(image), SPACING).images.int(), VIEW(image, SPACING).images.int(), atol=1)


def test_a_band_does_not_depend_on_its_neighbours():
    thin, swollen = eye()[0], eye(swelling=300)[0]
    together = VIEW(np.concatenate([thin, swollen]), SPACING)
    assert together.heights[0] == 96 < together.heights[1]
    assert torch.equal(together.images[0, middle_rows(together.heights[1], 96)], VIEW(thin, SPACING).images[0])


@pytest.mark.parametrize("shape", [(1, 300, 200), (2, 3, 2), (1, 1, 1)])
@pytest.mark.parametrize("level", [0, 200])
def test_a_blank_bscan_gives_a_blank_band(shape, level):
    bands = VIEW(np.full(shape, level, np.uint8), SPACING)
    assert len(bands.images.unique()) == 1
    assert bands.heights[0] == 96


@pytest.mark.parametrize("spacing", [SPACING, Spacing(0.03, 0.0035, 0.1), Spacing(0.0117, 0.00196, 0.1)])
def test_restoring_a_box_equals_resampling_everything(spacing):
    image = eye(tilt=60, depth=500)[0]
    bands = VIEW(image, spacing)
    height, width = bands.images.shape[1:]
    probabilities = torch.tensor([1.0, 0, 0]).view(3, 1, 1).repeat(1, height, width)
    probabilities[:, 40:55, 30:70] = torch.randn(3, 15, 40, generator=torch.Generator().manual_seed(0)).softmax(0)
    whole = torch.tensor([1.0, 0, 0]).view(3, 1, 1).repeat(1, bands.depth, width)
    for column, centre in enumerate(bands.centres[0]):
        whole[:, centre - height // 2 + 40 :, column][:, :15] = probabilities[:, 40:55, column]
    expected = functional.interpolate(whole[None], image.shape[1:], mode="bilinear")[0].argmax(0).numpy()
    restored = np.zeros_like(image[0])
    bands.restore(0, probabilities, restored)
    assert (restored != expected).sum() <= 2 < expected.sum()


def test_a_retina_in_a_few_columns_is_scaled_like_a_whole_one():
    whole = eye()[0]
    part = whole.copy()
    part[:, :, 100:] = np.tile(whole[:, :300, 100:], (1, 3, 1))
    bands = [VIEW(image, SPACING) for image in (whole, part)]
    assert bands[1].heights == [96]
    assert bands[1].images[..., :45].numpy().mean() == pytest.approx(bands[0].images[..., :45].numpy().mean(), rel=0.05)


def test_a_blink_is_blank_and_holds_no_fluid():
    bands = VIEW(eye()[0][:, :400], SPACING)
    mask = np.zeros((400, 400), np.uint8)
    bands.restore(0, torch.tensor([0.0, 1.0]).view(2, 1, 1).expand(2, *bands.images.shape[1:]), mask)
    assert (bands.found, len(bands.images.unique()), mask.any()) == ([False], 1, False)


@pytest.mark.parametrize("change", ["hot pixel", "noise beyond", "grey beyond"])
def test_a_white_border_is_not_taken_for_the_retina(change):
    plain = eye(depth=400)[0].astype(float)
    image = np.concatenate([np.full((1, 40, 400), 255), plain], axis=1)
    if change == "hot pixel":
        image[0, 100, 100] = 400
    else:
        image = np.concatenate([plain[:, :100] if change == "noise beyond" else np.full((1, 100, 400), 9), image], 1)
    bands = VIEW(image, SPACING)
    assert bands.heights == [96]
    assert bands.images.numpy().mean() == pytest.approx(VIEW(plain, SPACING).images.numpy().mean(), rel=0.03)


@pytest.mark.parametrize("height_mm", [0.6, 1.0])
def test_the_dark_base_of_a_wide_detachment_stays_in_the_band(height_mm):
    image, label = eye()
    lift = (height_mm / SPACING.axial * np.sqrt(np.clip(1 - np.linspace(-1.3, 1.3, 400) ** 2, 0, 1))).astype(int)
    label[:] = 0
    for column, rows in enumerate(lift):
        image[0, :, column] = np.roll(image[0, :, column], -rows)
        label[0, 558 - rows : 558, column] = 2
    assert (round_trip(image, label) == 2).sum() == pytest.approx((label == 2).sum(), rel=0.02)


@pytest.mark.parametrize("height", [96, 481])
def test_the_plain_view_is_the_resampled_bscan_and_masks_come_back_from_it(height):
    image, label = eye(tilt=150, swelling=100)
    bands = RetinaView(pixel_mm=(0.008, 0.02), height=height, plain=True)(image, SPACING)
    resampled = functional.interpolate(torch.tensor(image)[None].float(), (450, 200), mode="bilinear", antialias=True)
    stretched = 255 * (resampled - resampled.min()) / (resampled.max() - resampled.min())
    assert bands.heights == [max(height, 450)]
    assert (bands.images[0, middle_rows(bands.heights[0], 450)] - stretched).abs().max() < 0.51

    restored = np.zeros_like(label[0])
    placed = functional.one_hot(bands.place_labels(label)[0].long() % 255, 3)
    bands.restore(0, placed.permute(2, 0, 1).float(), restored)
    assert np.mean(restored[label[0] > 0] == label[0][label[0] > 0]) > 0.95
