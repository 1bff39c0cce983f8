"""Predictions without a network, for the tests of what is made from them."""

from monai_ext.components.steps import MeasurePrediction
from monai_ext.engines import Prediction

MODEL = {"name": "blocks", "id": "one", "trained_on": "Nothing."}


def measured(volume, mask, classes, eye=None, **fields):
    return MeasurePrediction()({"pred": Prediction(volume, classes, mask, **fields), "eye": eye})["pred"]
