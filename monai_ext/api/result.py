"""The result for one scan, as a notebook or a script wants it."""

import io
from collections.abc import Mapping
from functools import cached_property
from html import escape
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from monai_ext.engines import Prediction
from monai_ext.io import write_mask
from monai_ext.io.orientation import to_file_order
from monai_ext.measure import measurements
from monai_ext.reports.pictures import class_colour, data_uri, overlay
from monai_ext.volume import UM_PER_MM


class ScanResult:
    """What `Predictor.predict` returns. A figure that cannot be measured is None, never 0.

    Maps over the retina are (A-scan, B-scan), and B-scans are counted as in the report.

    Args:
        shape: of the array that was given, if the scan came as one.

    Attributes:
        status: "ok", or "review" if there is any finding.
        reasons: a few words for each finding.
        findings: each with its `reason` and a sentence as `text`.
        notes: routine remarks.
        labels: each class's value in `mask`.
        figures: the scan's measurements and quality, by column of `scans.csv`.
        class_figures: for each class, its measurements by column of `volumes.csv`.
        model: its `name`, its `id` and what it was `trained_on`.
        prediction: all that the pipeline found, upright and as (A-scan, depth, B-scan).
    """

    def __init__(self, prediction: Prediction, model: Mapping[str, str], shape: tuple[int, ...] | None = None) -> None:
        self.prediction, self.model, self._shape = prediction, model, shape
        self.status, self.reasons, self.findings = prediction.status, prediction.reasons, prediction.findings
        measured, classes = prediction.measurements, prediction.classes
        self.notes = [*prediction.volume.notes, *measured.notes()]
        self.labels = dict(zip(classes.names[1:], classes.values[1:], strict=True))
        self.figures: dict[str, Any] = dict.fromkeys(measurements.SCAN_COLUMNS) | measured.of_scan()
        self.figures |= prediction.quality
        self.class_figures: dict[str, dict[str, Any]] = dict(zip(self.labels, measured.of_classes(), strict=True))

    @cached_property
    def mask(self) -> np.ndarray:
        """Label values, with the axes of the array that was given, or of the mask that `predict` writes for a file."""
        mask = to_file_order(self.prediction.classes.to_values(self.prediction.mask), self.prediction.volume.grid)
        if self._shape is not None:
            # One B-scan has gained an axis, or lost that of its colours.
            mask = mask if mask.shape == self._shape else mask[0]
        # PyTorch takes no array that runs backwards.
        return mask.copy() if min(mask.strides) < 0 else mask

    @property
    def volumes_nl(self) -> dict[str, float | None]:
        """The volume of each class. A single B-scan has none."""
        return {name: figures.get("volume_nl") for name, figures in self.class_figures.items()}

    @property
    def areas_mm2(self) -> dict[str, list[float | None]]:
        """The area of each class in each B-scan."""
        return {name: figures["areas_mm2"] for name, figures in self.class_figures.items()}

    @property
    def cst_um(self) -> float | None:
        """The mean thickness of the retina in the central millimetre."""
        return self.figures["cst_um"]

    @property
    def thickness_um(self) -> np.ndarray:
        """The map from the inner limiting membrane to Bruch's membrane, with NaN where it is not measured."""
        return self.prediction.measurements.thickness.T * UM_PER_MM

    def picture(self, bscan: int | None = None, *, width: int = 720) -> Image.Image:
        """A B-scan with its classes tinted: by default the one with the most lesion, or else the middle one."""
        volume, mask = self.prediction.volume, self.prediction.mask
        if bscan is None:
            areas = self.prediction.measurements.areas.sum(axis=0)
            bscan = int(areas.argmax()) if areas.any() else len(areas) // 2
        return overlay(volume.voxels[..., bscan], mask[..., bscan], volume.spacing, width=width)

    def save_mask(self, path: str | PathLike[str]) -> None:
        """Write the mask as .nii.gz, .nii or .nrrd, so that it overlays the scan."""
        write_mask(
            self.prediction.classes.to_values(self.prediction.mask), self.prediction.volume, Path(path).expanduser()
        )

    def __repr__(self) -> str:
        status = self.status + (f" ({', '.join(self.reasons)})" if self.reasons else "")
        return f"<ScanResult {status}: {', '.join(f'{name} {self._size(name)}' for name in self.labels)}>"

    def _repr_png_(self) -> bytes:
        """Jupyter shows this."""
        encoded = io.BytesIO()
        self.picture().save(encoded, "png")
        return encoded.getvalue()

    def _repr_html_(self) -> str:
        """And this where it can, since a picture alone has no legend and no findings."""
        classes = (
            f'<span style="color:rgb{class_colour(index)}">&#9632;</span> {escape(name)} {self._size(name)}'
            for index, name in self.prediction.classes.foreground.items()
        )
        lines = [
            " &ensp; ".join(classes),
            f"<b>{self.status}</b> {escape(' '.join(finding.text for finding in self.findings))}",
            escape(f"Model: {self.model['name']} ({self.model['id']}). {self.model['trained_on']}"),
        ]
        picture = f'<img alt="A B-scan with its classes tinted" src="{data_uri(self.picture())}">'
        return picture + "".join(f"<p>{line}</p>" for line in lines)

    def _size(self, name: str) -> str:
        volume, areas = self.volumes_nl[name], self.areas_mm2[name]
        if volume is not None:
            return f"{volume:.1f} nL"
        return f"{areas[0]:.4f} mm2" if len(areas) == 1 and areas[0] is not None else "not measured"
