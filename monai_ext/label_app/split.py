"""Which labelled scans train and which validate."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path

from monai_ext.classes import IGNORE
from monai_ext.data.cases import read_case
from monai_ext.data.entries import DataList, Entry
from monai_ext.data.splits import VALIDATION_SHARE
from monai_ext.errors import UserError
from monai_ext.runs.files import write_json
from monai_ext.runs.model import read_json

TRAINING, VALIDATION = "training", "validation"


def split_studies(listed: DataList, entries: Mapping[str, Entry], record: Path) -> DataList:
    """Fill the sections of `listed`, patient by patient. `record` holds the side of each labelled scan.

    A patient keeps their side: if sides changed as labels came in, the served model would be compared on eyes that it
    was trained on. So one with scans on both sides trains. A new patient validates if they show fluid, validation is
    short of its share, and training has fluid already.
    """
    recorded = read_json(record) if record.exists() else {}
    labelled = {image_id: entry for image_id, entry in entries.items() if entry.label}
    patients = {entry.subject for entry in labelled.values()}
    sides: dict[str, str] = {}
    for side in (VALIDATION, TRAINING):
        sides |= {entry.subject: side for image_id, entry in entries.items() if recorded.get(image_id) == side}

    def patients_on(side: str) -> list[str]:
        return [patient for patient in sorted(patients) if sides.get(patient) == side]

    def scans_on(side: str) -> tuple[Entry, ...]:
        return tuple(entry for entry in labelled.values() if sides[entry.subject] == side)

    @cache
    def has_fluid(patient: str) -> bool:
        return any(_has_fluid(entry, listed) for entry in labelled.values() if entry.subject == patient)

    wanted = max(1, round(VALIDATION_SHARE * len(patients)))
    for patient in sorted(patients - sides.keys(), key=lambda name: hashlib.sha256(name.encode()).digest()):
        is_short = len(patients_on(VALIDATION)) < wanted
        validates = is_short and any(map(has_fluid, patients_on(TRAINING))) and has_fluid(patient)
        sides[patient] = VALIDATION if validates else TRAINING
    if not (patients_on(VALIDATION) and any(map(has_fluid, patients_on(TRAINING)))):
        raise UserError(
            "Training needs two labelled scans with fluid, of two patients, one of whom is kept for validation. "
            "Submit more labels."
        )
    write_json(record, recorded | {image_id: sides[entry.subject] for image_id, entry in labelled.items()})
    unlabeled = tuple(entry for entry in entries.values() if not entry.label and sides.get(entry.subject) != VALIDATION)
    return replace(listed, training=scans_on(TRAINING), validation=scans_on(VALIDATION), unlabeled=unlabeled)


def _has_fluid(entry: Entry, listed: DataList) -> bool:
    label = read_case(entry, listed)[1]
    return label is not None and bool(((label != 0) & (label != IGNORE)).any())
