"""The B-scans on which a label would teach the model most."""

import heapq
from collections.abc import Iterable
from typing import Any

import numpy as np

from monai_ext.engines.prediction import Prediction

PER_SCAN, IN_ALL = 3, 50
APART = 0.1
"""Neighbours teach the same, so the chosen B-scans of a scan lie further apart than this share of its B-scans."""
GRADABLE = 0.5
"""The share of a B-scan's picture in which the retina must be seen, for a grader to tell anything."""


def worth_labelling(prediction: Prediction) -> list[dict[str, Any]]:
    """A scan's most doubtful B-scans. One whose mask was corrected has been seen to."""
    doubt, areas, volume = prediction.doubt, prediction.doubtful_mm2, prediction.volume
    if doubt is None or areas is None or prediction.corrected:
        return []
    open_to_choice = doubt > 0
    if volume.measured is not None:
        open_to_choice &= volume.measured[volume.window[0]].mean(axis=0) >= GRADABLE
    chosen: list[dict[str, Any]] = []
    while open_to_choice.any() and len(chosen) < PER_SCAN:
        bscan = int(np.where(open_to_choice, doubt, -1).argmax())
        chosen.append({"bscan": bscan, "doubt": round(doubt[bscan], 3), "doubtful_mm2": round(areas[bscan], 5)})
        open_to_choice &= np.abs(np.arange(len(doubt)) - bscan) > APART * len(doubt)
    return chosen


def first_to_label(records: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    """The most doubtful of all scans' choices, each with its scan's `image`, `name` and `mask`."""
    candidates = (
        {key: record[key] for key in ("image", "name", "mask")} | choice
        for record in records
        for choice in record.get("to_label", ())
    )
    return heapq.nlargest(IN_ALL, candidates, key=lambda choice: choice["doubt"])
