"""A prediction in a few plain values, for a server's answer."""

from dataclasses import asdict
from typing import Any

from monai_ext.engines.prediction import Prediction


def summary_of(prediction: Prediction) -> dict[str, Any]:
    """The `status` and `reasons` of `scans.csv`, the `findings` behind them, and each class's volume or None."""
    figures = zip(prediction.classes.names[1:], prediction.measurements.of_classes(), strict=True)
    return {
        "status": prediction.status,
        "reasons": prediction.reasons,
        "findings": [asdict(finding) for finding in prediction.findings],
        "volumes_nl": {name: of_class.get("volume_nl") for name, of_class in figures},
    }
