"""Percentile bootstrap intervals that resample subjects, because scans of one subject are not independent."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

Values = Sequence[float | None] | np.ndarray

RESAMPLES = 4000
LEVEL = 0.95


class Interval(NamedTuple):
    """An estimate with its 95% interval, and how many subjects it rests on.

    The bounds are NaN with fewer than two subjects, and so is the estimate with none.
    """

    estimate: float
    low: float
    high: float
    subjects: int


def ratio_interval(numerators: Values, denominators: Values, subjects: Sequence[str], *, seed: int = 0) -> Interval:
    """sum(numerators) / sum(denominators), such as a pooled Dice. Each argument has one item for each scan.

    A scan whose numerator is None or NaN, or whose denominator is 0, is left out. The order of scans has no effect.
    """
    above, below = np.array(numerators, float), np.array(denominators, float)
    if not len(above) == len(below) == len(subjects):
        raise ValueError(f"Got {len(above)} numerators, {len(below)} denominators and {len(subjects)} subjects.")
    kept = ~np.isnan(above) & (below > 0)
    names, owners = np.unique(np.array(subjects, object)[kept], return_inverse=True)
    above, below = np.bincount(owners, above[kept]), np.bincount(owners, below[kept])
    count = len(names)
    estimate = float(above.sum() / below.sum()) if count else math.nan
    if count < 2:
        return Interval(estimate, math.nan, math.nan, count)
    draws = np.random.default_rng(seed).integers(count, size=(RESAMPLES, count))
    ratios = above[draws].sum(axis=1) / below[draws].sum(axis=1)
    low, high = np.quantile(ratios, [(1 - LEVEL) / 2, (1 + LEVEL) / 2])
    return Interval(estimate, float(low), float(high), count)


def mean_interval(values: Values, subjects: Sequence[str], *, seed: int = 0) -> Interval:
    """The mean over scans, leaving out None and NaN."""
    return ratio_interval(values, np.ones(len(values)), subjects, seed=seed)


def paired_interval(first: Values, second: Values, subjects: Sequence[str], *, seed: int = 0) -> Interval:
    """The mean of `first` - `second`, two methods' scores of the same scans, leaving out scans that either lacks."""
    if len(first) != len(second):
        raise ValueError(f"Paired scores must be of the same scans, but there are {len(first)} and {len(second)}.")
    return mean_interval(np.array(first, float) - np.array(second, float), subjects, seed=seed)
