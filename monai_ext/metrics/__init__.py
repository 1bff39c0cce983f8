"""Dice, UVD, inter-grader variability and bootstrap intervals, in numpy."""

from monai_ext.metrics.bootstrap import Interval, mean_interval, paired_interval, ratio_interval
from monai_ext.metrics.graders import GraderComparison, compare_graders
from monai_ext.metrics.overlap import Overlap, count_overlap, graded_bscans

__all__ = [
    "GraderComparison",
    "Interval",
    "Overlap",
    "compare_graders",
    "count_overlap",
    "graded_bscans",
    "mean_interval",
    "paired_interval",
    "ratio_interval",
]
