"""The output folder of `evaluate`: scores, tables and a page."""

from monai_ext.reports.evaluation.report import EvaluationReport, format_summary

__all__ = ["EvaluationReport", "format_summary"]
