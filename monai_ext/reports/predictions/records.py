"""What a prediction folder keeps of each scan, as JSON. Its tables and its page are made from these records alone.

Every record has `image` (the scan's path), `status`, `reasons` and `findings` (each a `reason` and a `text`).
That of a scan with a result also has its `name`, its figures by column, `classes` (each with its own figures), `mask`,
`model` (an id), `model_name` and `trained_on`.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal

from monai_ext.engines.prediction import Prediction
from monai_ext.findings import Finding
from monai_ext.reports.pictures import class_colour
from monai_ext.reports.predictions.to_label import worth_labelling

Record = dict[str, Any]
Records = Callable[[], Iterator[Record]]
"""Reads a folder's records anew at each call, one at a time, so that memory stays flat."""


def record_of(prediction: Prediction, model: Mapping[str, str]) -> Record:
    """The record of a measured prediction. `model` is a `Model.card`."""
    volume, measured = prediction.volume, prediction.measurements
    figures = zip(prediction.classes.foreground.items(), measured.of_classes(), strict=True)
    return {
        "status": prediction.status,
        "reasons": prediction.reasons,
        "findings": [asdict(finding) for finding in prediction.findings],
        **prediction.quality,
        **measured.of_scan(),
        "classes": [{"class": name, "colour": class_colour(index), **rest} for (index, name), rest in figures],
        "sectors": measured.sectors,
        "turned": volume.turned,
        "notes": [*volume.notes, *measured.notes()],
        "bscan_doubts": None if prediction.doubt is None else prediction.doubt.round(3).tolist(),
        "to_label": worth_labelling(prediction),
        "corrected": prediction.corrected,
        "shape": prediction.mask.shape,
        "spacing": [None if step is None else float(step) for step in volume.spacing],
        "model": model["id"],
        "model_name": model["name"],
        "trained_on": model["trained_on"],
    }


def record_without_result(status: Literal["failed", "skipped"], scan: Path, message: str) -> Record:
    """The record of something that was found and has no figures. Its reason is the first sentence of `message`."""
    cause = message.rpartition(f"{scan.name}: ")[2]
    reason = cause.partition(". ")[0].removesuffix(".")
    return {"image": str(scan), "status": status, "reasons": [reason], "findings": [asdict(Finding(reason, message))]}


def for_review(record: Record, finding: Finding) -> Record:
    """A scan's record with a further reason to look at it."""
    more = {"reasons": [finding.reason, *record["reasons"]], "findings": [asdict(finding), *record["findings"]]}
    return record | more | {"status": "review"}


def has_result(record: Record) -> bool:
    return "classes" in record
