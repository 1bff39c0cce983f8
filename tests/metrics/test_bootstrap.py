import numpy as np
import pytest

from monai_ext.metrics import mean_interval, paired_interval, ratio_interval

VALUES = np.random.default_rng(0).normal(size=200)
SUBJECTS = [f"s{index}" for index in range(200)]


def test_many_subjects_give_the_normal_interval():
    interval = mean_interval(VALUES, SUBJECTS)
    margin = 1.96 * VALUES.std() / np.sqrt(200)
    assert interval.estimate == pytest.approx(VALUES.mean())
    assert interval.estimate - interval.low == pytest.approx(margin, rel=0.07)
    assert interval.high - interval.estimate == pytest.approx(margin, rel=0.07)


def test_repeated_scans_of_a_subject_do_not_narrow_the_interval():
    assert mean_interval(np.tile(VALUES, 5), SUBJECTS * 5) == pytest.approx(mean_interval(VALUES, SUBJECTS))


def test_the_order_of_scans_has_no_effect():
    assert mean_interval(VALUES[::-1], SUBJECTS[::-1]) == mean_interval(VALUES, SUBJECTS)


def test_pairing_removes_the_spread_between_subjects():
    assert paired_interval(VALUES + 0.02, VALUES, SUBJECTS) == pytest.approx((0.02, 0.02, 0.02, 200))


def test_a_scan_that_either_method_lacks_is_left_out():
    assert paired_interval([3, None, 9, 5], [1, 7, np.nan, 1], list("abcd")) == (3, 2, 4, 2)


def test_a_ratio_pools_before_it_divides():
    assert ratio_interval([1, 0, 0], [1, 3, 0], list("abc")) == (0.25, 0, 1, 2)


def test_one_subject_has_no_interval_and_none_has_no_estimate():
    np.testing.assert_array_equal(mean_interval([1, 2], ["a", "a"]), [1.5, np.nan, np.nan, 1])
    np.testing.assert_array_equal(mean_interval([None], ["a"]), [np.nan, np.nan, np.nan, 0])
    np.testing.assert_array_equal(mean_interval([], []), [np.nan, np.nan, np.nan, 0])


def test_unequal_lengths_are_refused():
    with pytest.raises(ValueError, match="same scans"):
        paired_interval([1, 2], [1], ["a", "b"])
    with pytest.raises(ValueError, match="1 subjects"):
        mean_interval([1, 2], ["a"])
