"""Choosing the B-scans that an evaluation shows, in one pass and in bounded memory."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from monai_ext.classes import IGNORE
from monai_ext.reports.evaluation.scores import ScoredVolume
from monai_ext.reports.pages.viewer import Painter, Picture, runs
from monai_ext.volume import Volume

_BINS = 50


@dataclass(frozen=True)
class Example:
    """One B-scan with its `masks` by caption. `dice` and `uvd_mm2` are pooled over the classes."""

    image: str
    bscan: int
    dice: float
    uvd_mm2: float
    picture: Picture = field(repr=False)
    masks: dict[str, dict[str, str]] = field(repr=False)


class Examples:
    """The best, median and worst B-scans whose truth holds a class, and the largest false positive on any other.

    The median is known only at the end. So one B-scan is kept for each of 50 bins of Dice, and the one that is shown is
    within 0.02 of the median.
    """

    def __init__(self) -> None:
        self._kept: dict[str | int, tuple[tuple[float, ...], Example]] = {}
        self._histogram: Counter[int] = Counter()

    def add(self, scan: ScoredVolume, volume: Volume, prediction: np.ndarray, label: np.ndarray) -> None:
        """Consider every B-scan of a volume."""
        areas = scan.counts.sum(1).scaled(scan.pixel_area)
        winners: dict[str | int, tuple[tuple[float, ...], int]] = {}
        for index in np.flatnonzero(areas.truth + areas.fp):
            area = areas[index]
            dice, truth, uvd = float(area.dice), float(area.truth), float(area.uvd)
            ranks: dict[str | int, tuple[float, ...]] = {"Largest false positive": (uvd,)}
            if truth:
                dice_bin = int(dice * _BINS)
                self._histogram[dice_bin] += 1
                ranks = {"Best": (dice, truth), "Worst": (-dice, uvd), dice_bin: (truth,)}
            for place, rank in ranks.items():
                holder = winners.get(place) or self._kept.get(place)
                if holder is None or rank > holder[0]:
                    winners[place] = rank, int(index)

        painter = Painter(volume)
        for place, (rank, bscan) in winners.items():
            graded = label[..., bscan]
            # The prediction too is hatched where nothing was scored.
            scored = np.where(graded == IGNORE, graded, prediction[..., bscan])
            masks = {"Truth": runs(graded), "Prediction": runs(scored)}
            area = areas[bscan]
            example = Example(scan.image, bscan, float(area.dice), float(area.uvd), painter.picture(bscan), masks)
            self._kept[place] = rank, example

    def chosen(self) -> dict[str, Example]:
        """The examples by their titles."""
        bins = sorted(self._histogram.elements())
        places: dict[str, str | int] = {
            "Best": "Best",
            "Median": bins[(len(bins) - 1) // 2] if bins else "Median",
            "Worst": "Worst",
            "Largest false positive": "Largest false positive",
        }
        return {title: self._kept[place][1] for title, place in places.items() if place in self._kept}
