"""The steps that `inference.json` and `evaluate.json` list before and after the network.

Each takes an item, a dictionary with the scan as `image` and later its `Prediction` as `pred`, and returns a new one.
"""

from dataclasses import replace
from os import PathLike
from pathlib import Path

from torch import nn

from monai_ext.anatomy.survey import survey
from monai_ext.engines.segmenter import Item
from monai_ext.io import read_volume, volume_from_array
from monai_ext.measure.eyes import Eye
from monai_ext.measure.measurements import Measurements
from monai_ext.measure.quality import judge_mask, judge_picture
from monai_ext.measure.wet import WetThreshold
from monai_ext.reports.predictions import PredictionFolder
from monai_ext.transforms import RetinaView


class ReadScan:
    """Replaces a path or an array with its `Volume`. The item's `spacing` is what the user has stated."""

    def __call__(self, item: Item) -> Item:
        scan, spacing = item["image"], item.get("spacing")
        if isinstance(scan, str | PathLike):
            return item | {"image": read_volume(Path(scan), spacing)}
        return item | {"image": volume_from_array(scan, spacing)}


class SurveyScan:
    """Puts the scan right, or refuses it: see `survey`. An item's own `orientation` goes before this one."""

    def __init__(self, *, orientation: str | None = None) -> None:
        self.orientation = orientation

    def __call__(self, item: Item) -> Item:
        return item | {"image": survey(item["image"], item.get("orientation") or self.orientation)}


class UseCorrectedMask:
    """Puts a mask that the user has corrected in the output folder in place of the model's."""

    def __init__(self, *, results: PredictionFolder) -> None:
        self.results = results

    def __call__(self, item: Item) -> Item:
        return item | {"pred": self.results.with_correction(item["pred"])}


class MeasurePrediction:
    """Gives the prediction its `measurements`. The item's `eye` holds what the user has stated, such as the fovea."""

    def __init__(self, *, wet: WetThreshold | None = None) -> None:
        self.wet = wet

    def __call__(self, item: Item) -> Item:
        prediction, eye = item["pred"], item.get("eye") or Eye()
        measured = Measurements(
            prediction.volume, prediction.mask, prediction.classes, eye, prediction.surfaces, self.wet
        )
        findings = (*prediction.findings, *measured.findings())
        return item | {"pred": replace(prediction, measurements=measured, findings=findings)}


class JudgePicture:
    """Rates the scan's signal and how unfamiliar it is, before it is measured: see `judge_picture`."""

    def __init__(self, *, network: nn.Module, view: RetinaView) -> None:
        self.network, self.view = network, view

    def __call__(self, item: Item) -> Item:
        return item | {"pred": judge_picture(item["pred"], self.network, self.view)}


class JudgeMask:
    """Rates the measured prediction's coverage, fluid at the edge and doubt: see `judge_mask`."""

    def __call__(self, item: Item) -> Item:
        return item | {"pred": judge_mask(item["pred"])}
