"""Which labelled scans train and which validate."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from monai_ext.classes import IGNORE
from monai_ext.data.cases import read_case
from monai_ext.data.entries import DataList, Entry
from monai_ext.data.splits import VALIDATION_SHARE
from monai_ext.errors import UserError
from monai_ext.runs.files import write_json
from monai_ext.runs.model import read_json

SIDES = ("training", "validation")


def split_studies(listed: DataList, entries: Mapping[str, Entry], record: Path) -> DataList:
    """Fill the sections of `listed`. A scan keeps the side that `record` gives it.

    If sides changed as labels came in, the served model would be compared on scans that it was trained on. A new
    scan validates if it shows fluid, validation is short of its share, and training has fluid already.
    """
    sides = read_json(record) if record.exists() else {}
    labelled = {image_id: entry for image_id, entry in entries.items() if entry.label}

    def on(side: str) -> tuple[Entry, ...]:
        return tuple(entry for image_id, entry in labelled.items() if sides.get(image_id) == side)

    def has_fluid(entry: Entry) -> bool:
        label = read_case(entry, listed)[1]
        return label is not None and bool(((label != 0) & (label != IGNORE)).any())

    wanted = max(1, round(VALIDATION_SHARE * len(labelled)))
    teaches = any(map(has_fluid, on("training")))
    new = [image_id for image_id in labelled if sides.get(image_id) not in SIDES]
    for image_id in sorted(new, key=lambda name: hashlib.sha256(name.encode()).digest()):
        fluid = (not teaches or len(on("validation")) < wanted) and has_fluid(labelled[image_id])
        sides[image_id] = "validation" if fluid and teaches else "training"
        teaches |= fluid
    if not (teaches and on("validation")):
        raise UserError("Training needs two labelled scans with fluid, one of them for validation. Submit more labels.")
    write_json(record, sides)
    unlabeled = tuple(entry for entry in entries.values() if not entry.label)
    return replace(listed, training=on("training"), validation=on("validation"), unlabeled=unlabeled)
