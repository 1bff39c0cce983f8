import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from monai_ext.classes import IGNORE
from monai_ext.losses import LogDiceLoss


def example(seed, classes):
    generator = torch.Generator().manual_seed(seed)
    labels = torch.randint(classes, (2, 1, 4, 5), generator=generator, dtype=torch.uint8)
    labels[..., 0] = IGNORE
    return torch.randn(2, classes, 4, 5, generator=generator, requires_grad=True), labels


@given(st.integers(0, 99), st.integers(2, 5))
def test_matches_the_formula_over_graded_pixels(seed, classes):
    logits, labels = example(seed, classes)
    p, y = logits.detach().softmax(1)[..., 1:], labels[:, 0, :, 1:]
    terms = [
        -math.log((2 * p[:, c][y == c].sum() + 1) / (p[:, c].sum() + (y == c).sum() + 1)) for c in range(1, classes)
    ]
    assert LogDiceLoss()(logits, labels).item() == pytest.approx(sum(terms) / len(terms), abs=1e-5)


def test_cross_entropy_is_pytorchs():
    logits, labels = example(0, 3)
    added = LogDiceLoss(cross_entropy=2)(logits, labels) - LogDiceLoss()(logits, labels)
    expected = 2 * functional.cross_entropy(logits, labels[:, 0].long(), ignore_index=IGNORE)
    assert added.item() == pytest.approx(expected.item(), abs=1e-5)


def test_ungraded_pixels_get_no_gradient():
    logits, labels = example(0, 3)
    LogDiceLoss(cross_entropy=1)(logits, labels).backward()
    assert not logits.grad[..., 0].any()
    assert logits.grad[..., 1:].all()


def test_nothing_graded_costs_nothing():
    logits, labels = example(0, 3)
    assert LogDiceLoss(cross_entropy=1)(logits, torch.full_like(labels, IGNORE)).item() == 0


def test_an_absent_class_costs_the_log_of_its_false_positives():
    loss = LogDiceLoss()(torch.zeros(1, 2, 4, 5), torch.zeros(1, 1, 4, 5))
    assert loss.item() == pytest.approx(math.log(1 + 20 * 0.5))


def test_per_image_a_missed_small_cyst_costs_as_much_as_a_large_one():
    labels = torch.zeros(2, 1, 20, 20, dtype=torch.uint8)
    labels[0], labels[1, :, :2, :2] = 1, 1
    logits = torch.full((2, 2, 20, 20), 30.0)
    logits[0, 0] = logits[1, 1] = 0
    assert LogDiceLoss(eps=1e-6)(logits, labels).item() == pytest.approx(-math.log(800 / 804), abs=1e-5)
    assert LogDiceLoss(eps=1e-6, per_image=True)(logits, labels).item() == pytest.approx(math.log(2), abs=1e-5)


def test_where_present_weighs_a_small_lesion_like_a_large_one_and_passes_over_absent_ones():
    labels = torch.zeros(3, 1, 40, 40, dtype=torch.uint8)
    labels[0, 0, :30], labels[1, 0, :3, :10] = 1, 1
    found = labels.clone()
    found[1] = 0
    logits = 50.0 * (found == torch.arange(3).view(1, 3, 1, 1))
    large, small = 1200 / 1230, 30 / 60
    mean_dice = (large * 1 + small / 31 + 0.1) / (large + small + 0.1)
    added = LogDiceLoss(where_present=2.0)(logits, labels) - LogDiceLoss()(logits, labels)
    assert added.item() == pytest.approx(-2 * (math.log(mean_dice) + 0) / 2, rel=1e-4)
