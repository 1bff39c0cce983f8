"""The output folder of `predict`: masks, records, tables and a page."""

from monai_ext.reports.predictions.folder import PredictionFolder

__all__ = ["PredictionFolder"]
