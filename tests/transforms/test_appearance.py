import pytest
import torch
from scipy import ndimage

from monai_ext.transforms import RandColourJitterd, RandHistogramMatchd, RandShadingd, RandTextured
from monai_ext.transforms.colour import jitter_colour
from monai_ext.transforms.histogram import match_histograms
from monai_ext.transforms.texture import blur
from monai_ext.transforms.view import FLOOR, PEAK

KINDS = [RandColourJitterd, RandShadingd, RandTextured]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shape", [(1, 8, 9), (3, 1, 8, 9)])
def test_shape_range_and_input_are_kept(kind, shape):
    image = torch.rand(shape)
    before = image.clone()
    changed = kind("image", prob=1)({"image": image})["image"]
    assert changed.shape == shape
    assert 0 <= changed.min() <= changed.max() <= 1
    assert torch.equal(image, before)
    assert not torch.equal(changed, before)


@pytest.mark.parametrize("kind", KINDS)
def test_each_image_has_its_own_seeded_draw(kind):
    images = torch.rand(1, 1, 4, 4).expand(400, 1, 4, 4)
    first, again = (kind("image", prob=0.25).set_random_state(0)({"image": images})["image"] for _ in range(2))
    changed = first[(first != images).flatten(1).any(1)]
    assert torch.equal(first, again)
    assert len(changed) == len(changed.unique(dim=0)) == pytest.approx(100, abs=25)


def test_colour_is_clipped_per_channel_before_the_luma():
    gain = torch.tensor([3.0, 1.0, 0.5]).view(1, 3, 1, 1)
    grey = jitter_colour(torch.full((1, 1, 1, 1), 0.5), 1.2, gain, 1.0)
    assert grey.item() == pytest.approx(0.299 * 1 + 0.587 * 0.6 + 0.114 * 0.3)


def test_brightness_spans_sixty_percent():
    grey = RandColourJitterd("image", jitter=0).set_random_state(0)({"image": torch.full((2000, 1, 1, 1), 0.5)})[
        "image"
    ]
    assert (grey.min().item(), grey.max().item()) == pytest.approx((0.2, 0.8), abs=0.01)


def test_matching_undoes_a_monotone_change():
    reference = torch.rand(2, 1, 64, 64, generator=torch.Generator().manual_seed(0))
    assert torch.allclose(match_histograms(0.1 + 0.8 * reference**1.2, reference), reference, atol=0.015)


def test_matching_without_a_reference_changes_nothing():
    image = torch.rand(1, 4, 4)
    assert torch.equal(RandHistogramMatchd("image", reference_key="target", prob=1)({"image": image})["image"], image)


def test_blur_is_a_separable_convolution():
    image = torch.rand(1, 1, 6, 7)
    expected = ndimage.convolve1d(image, [0.25, 0.5, 0.25], axis=2, mode="nearest")
    expected = ndimage.convolve1d(expected, [-0.1, 1.2, -0.1], axis=3, mode="nearest")
    assert blur(image, torch.tensor([0.25, -0.1]).view(1, 2, 1, 1)).numpy() == pytest.approx(expected, abs=1e-5)


def test_gamma_leaves_the_noise_and_the_peak_in_place():
    image = torch.tensor([FLOOR, PEAK]).view(1, 1, 2)
    assert torch.allclose(RandShadingd("image", field=0, prob=1)({"image": image})["image"], image, atol=1e-3)
