import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from monai_ext.classes import IGNORE
from monai_ext.metrics import Overlap, count_overlap, graded_bscans


def assert_matches_reference(prediction, label, num_classes):
    counts = count_overlap(prediction, label, num_classes)
    assert counts.tp.shape == (label.shape[2], num_classes - 1)
    for bscan, column in np.ndindex(counts.tp.shape):
        graded = label[..., bscan] != IGNORE
        guess, answer = prediction[..., bscan][graded] == column + 1, label[..., bscan][graded] == column + 1
        found = counts[bscan, column]
        assert (found.tp, found.fp, found.fn) == (
            (guess & answer).sum(),
            (guess > answer).sum(),
            (guess < answer).sum(),
        )


@given(shape=st.tuples(*[st.integers(1, 6)] * 3), num_classes=st.integers(2, 6), seed=st.integers(0, 999))
def test_counts_match_a_plain_reference(shape, num_classes, seed):
    rng = np.random.default_rng(seed)
    prediction = rng.integers(num_classes, size=shape, dtype=np.uint8)
    label = rng.choice([*range(num_classes), IGNORE], shape).astype(np.uint8)
    assert_matches_reference(prediction, label, num_classes)


@pytest.mark.parametrize(
    "layout", [np.ascontiguousarray, np.asfortranarray, lambda mask: np.flip(np.flip(mask).copy())]
)
def test_counts_hold_over_many_chunks_in_any_memory_layout(layout):
    prediction, label = np.random.default_rng(0).integers(3, size=(2, 40, 30, 130), dtype=np.uint8)
    label[:5] = IGNORE
    assert_matches_reference(layout(prediction), label, 3)


def test_the_highest_class_index_does_not_overflow():
    mask = np.full((2, 2, 300), 254, np.uint8)
    counts = count_overlap(mask, mask, 255)
    assert (counts.tp[:, -1] == 4).all()
    assert counts.sum().tp == mask.size


def test_dice_is_zero_for_a_false_positive_and_undefined_for_two_empty_masks():
    counts = Overlap(tp=np.array([3, 0, 0, 0]), fp=np.array([1, 5, 0, 0]), fn=np.array([3, 0, 5, 0]))
    np.testing.assert_array_equal(counts.dice, [0.6, 0, 0, np.nan])
    np.testing.assert_array_equal(counts.scaled(0.5).uvd, [2, 2.5, 2.5, 0])


def test_one_graded_voxel_makes_a_bscan_graded():
    label = np.full((3, 3, 4), IGNORE, np.uint8)
    label[0, 0, 1], label[2, 1, 3] = 0, 2
    assert graded_bscans(label).tolist() == [1, 3]


def test_masks_that_do_not_fit_are_refused():
    mask = np.ones((2, 2, 2), np.uint8)
    with pytest.raises(ValueError, match="shape"):
        count_overlap(mask[:1], mask, 2)
    with pytest.raises(ValueError, match="class index 2"):
        count_overlap(2 * mask, mask, 2)
