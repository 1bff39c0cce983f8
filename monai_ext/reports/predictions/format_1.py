"""Reading the records of a prediction folder that release 0.1 wrote."""

import json
import shutil
from pathlib import Path

import numpy as np

from monai_ext.errors import UserError
from monai_ext.findings import Finding
from monai_ext.io.bad_files import reading
from monai_ext.io.formats import load
from monai_ext.reports.own_files import digest_of
from monai_ext.reports.predictions.lock import RECORDS
from monai_ext.reports.predictions.records import Record, for_review

UNCHECKED = Finding("not checked", "Release 0.1 made this result and did not check the scan. Run predict on it again.")
WITHDRAWN = "The figures that release 0.1 gave for it are withdrawn. Its mask is kept."


def is_result(record: Record) -> bool:
    """Whether a record, as it is stored, holds figures of that release."""
    return "classes" in record and "status" not in record


def upgrade(record: Record) -> Record:
    """A result with all the keys that today's have."""
    if not is_result(record):
        return record
    unknown = {"model_name": record["model"], "trained_on": "Not recorded.", "bscan_doubts": None}
    return for_review(record | unknown | {"reasons": [], "findings": [], "corrected": False}, UNCHECKED)


def failure(record: Record) -> Record:
    """A failure took the place of the result."""
    return {"message": record["failure"], "stamp": record["stamp"], "content": None} if "failure" in record else {}


def file_stamp(record: Record) -> list[int] | None:
    """What `stamps.file_stamp` gave for the scan."""
    return json.loads(record["stamp"])[-1]


def had_given_spacing(record: Record) -> bool:
    """Whether the result was made with `--spacing`."""
    _model, _classes, spacing = json.loads(record["stamp"])[0]
    return spacing is not None


def mask_origin(record: Record, mask: Path) -> Record:
    """No digest was kept, so a mask counts as the model's own if each class has the recorded number of voxels."""
    if not is_result(record):
        return {"digests": []}
    _model, (names, values), _spacing = json.loads(record["stamp"])[0]
    pixel_mm2 = record["spacing"][0] * record["spacing"][1]
    recorded = [np.rint(np.divide(figures["areas_mm2"], pixel_mm2)).sum() for figures in record["classes"]]
    try:
        with reading(mask):
            voxels = load(mask).array
        counts = [np.count_nonzero(voxels == value) for value in values[1:]]
        unchanged = counts == recorded and np.count_nonzero(voxels) == sum(counts)
    except UserError:
        unchanged = False
    return {"digests": [digest_of(mask)] if unchanged else [], "classes": [names, values]}


def keep_mask(mask: Path) -> None:
    """Copy a mask into the records before it is replaced, in case a correction left every count as it was."""
    shutil.copy2(mask, mask.parent / RECORDS / mask.name)
