"""All that the pipeline has found out about one scan."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from monai_ext.anatomy.surfaces import Surfaces
from monai_ext.classes import Classes
from monai_ext.findings import Finding
from monai_ext.volume import Volume


@dataclass(frozen=True, repr=False)
class Prediction:
    """The inferer makes it, and each step of the postprocessing returns a copy that knows more.

    Attributes:
        volume: the scan, upright.
        classes: the model's.
        mask: uint8 class indices, (A-scan, depth, B-scan), on the grid of `volume`.
        surfaces: the inner limiting membrane and Bruch's membrane, on the same grid.
        doubt: by B-scan, from 0 to 1: how far the model expects its Dice to fall short of 1.
        doubtful_mm2: by B-scan, the area that the model expects to have wrong.
        probabilities: from a B-scan's index to its (class, A-scan, depth) probabilities. They are computed when
            asked for, as those of a whole cube would fill a gigabyte.
        bscans: those that were segmented, or None for all. The others are background.
        corrected: whether `mask` is the user's correction rather than the model's own.
        findings: every reason to review the scan, those of `volume` included.
        measurements: a `monai_ext.measure.measurements.Measurements`, once measured.
        quality: measures to sort scans by, under their columns of `scans.csv`.
    """

    volume: Volume
    classes: Classes
    mask: np.ndarray
    surfaces: Surfaces | None = None
    doubt: np.ndarray | None = None
    doubtful_mm2: np.ndarray | None = None
    probabilities: Callable[[int], np.ndarray] | None = None
    bscans: tuple[int, ...] | None = None
    corrected: bool = False
    findings: tuple[Finding, ...] = ()
    measurements: Any = None
    quality: Mapping[str, float | None] = field(default_factory=dict)

    @property
    def status(self) -> Literal["ok", "review"]:
        return "review" if self.findings else "ok"

    @property
    def reasons(self) -> list[str]:
        """The few words of each finding, once each."""
        return list(dict.fromkeys(finding.reason for finding in self.findings))
