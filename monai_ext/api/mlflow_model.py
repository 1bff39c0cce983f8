"""A run, as MLflow calls it."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from monai_ext.api.predictor import Predictor
from monai_ext.reports.summary import summary_of
from monai_ext.runs.model import Model

logger = logging.getLogger(__name__)


class MlflowModel:
    """Segments scans as `segclr-oct predict` does, reading and preprocessing included."""

    def __init__(self, run: Path) -> None:
        # Whoever loads an MLflow model runs the code that it names anyway.
        self.predictor = Predictor(run, trust=Model(run).description["network"]["_target_"])

    def predict(self, model_input: Any, params: Mapping[str, Any] | None = None) -> Any:
        """The mask of a scan in label values, with the axes of its file or array; a list of them for several.

        Args:
            model_input: a path, `{"image": path or array, "spacing": (lateral, axial, B-scan) in mm}`, a list of
                these, or a data frame with such columns. An array needs the spacing.
            params: with `details`, a result is a dict of the `mask`, the status, the findings and the volumes.
        """
        details = bool(params and params.get("details"))
        if isinstance(model_input, pd.DataFrame):
            model_input = [row.dropna().to_dict() for _, row in model_input.iterrows()]
        if isinstance(model_input, list | tuple) or _is_text(model_input, dimensions=1):
            return [self._segment(scan, details) for scan in model_input]
        return self._segment(model_input, details)

    def _segment(self, scan: Any, details: bool) -> Any:
        image, spacing = (scan.get("image"), scan.get("spacing")) if isinstance(scan, Mapping) else (scan, None)
        result = self.predictor.predict(str(image) if _is_text(image, dimensions=0) else image, spacing)
        if details:
            return {"mask": result.mask, **summary_of(result.prediction)}
        for finding in result.findings:
            logger.warning("%s: %s", result.prediction.volume.path, finding.text)
        return result.mask


def _is_text(value: Any, dimensions: int) -> bool:
    """MLflow's server turns the paths in a request's `inputs` into arrays."""
    return isinstance(value, np.ndarray) and value.dtype.kind == "U" and value.ndim == dimensions
