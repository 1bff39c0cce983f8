"""The page of a prediction folder. It holds every scan's figures; a scan's pictures are loaded when it is opened."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from monai_ext.engines.prediction import Prediction
from monai_ext.measure.repeatability import CST_UM, VOLUME_NL, VOLUME_SHARE
from monai_ext.measure.visits import Visits
from monai_ext.reports.pages import write_page
from monai_ext.reports.predictions.eye_pictures import draw_eyes
from monai_ext.reports.predictions.old_pictures import convert_old_pictures, old_pictures_path
from monai_ext.reports.predictions.picture_files import address, inline_pictures, pictures_path, write_pictures
from monai_ext.reports.predictions.pictures import draw_scan
from monai_ext.reports.predictions.records import Record, Records, has_result
from monai_ext.reports.predictions.study import CHANGES, Study
from monai_ext.reports.predictions.tables import TABLES

INLINE_BYTES = 20_000_000
"""Pictures that take no more than this in all are copied into the page, which can then be mailed by itself."""

_NOT_SHOWN = ("stamp", "content", "bscan_doubts", "to_label", "areas_mm2", "model_name", "trained_on")
"""What a record holds at length, and the page has elsewhere or does not need."""


def save_pictures(prediction: Prediction, folder: Path, name: str) -> None:
    """Write all that the page draws of a measured prediction."""
    write_pictures(folder, name, draw_scan(prediction))
    old_pictures_path(folder, name).unlink(missing_ok=True)


def has_pictures(folder: Path, name: str) -> bool:
    return pictures_path(folder, name).exists() or old_pictures_path(folder, name).exists()


def write_report(folder: Path, records: Records, to_label: Sequence[Record] = (), study: Study | None = None) -> None:
    """Write `report.html`.

    Args:
        records: of everything that was found, with a result or not.
        to_label: the B-scans most worth labelling, the first first, as `first_to_label` gives them.
    """
    study = study or Study(folder, Visits(), records)
    eyes = draw_eyes(folder, study)
    statuses: Counter[str] = Counter()
    models: dict[str, Record] = {}
    files = list(eyes)
    for record in records():
        statuses[record["status"]] += 1
        if has_result(record):
            models[record["model"]] = {"name": record["model_name"], "trained_on": record["trained_on"]}
            convert_old_pictures(folder, record)
            if pictures_path(folder, record["name"]).exists():
                files.append(record["name"])

    fits = sum(pictures_path(folder, name).stat().st_size for name in files) <= INLINE_BYTES
    write_page(
        "predictions.html",
        folder / "report.html",
        statuses=statuses,
        models=models,
        to_label=list(to_label),
        tables=(*TABLES, CHANGES) if study.visits else TABLES,
        scans=(_shown(record) | {"visit_cells": study.visits.cells(Path(record["image"]))} for record in records()),
        eyes=list(eyes.values()),
        repeatability={"cst_um": CST_UM, "volume_nl": VOLUME_NL, "volume_share": VOLUME_SHARE},
        inline=((address(name), inline_pictures(folder, name)) for name in files if fits),
    )


def _shown(record: Record) -> Record:
    if not has_result(record):
        return {"name": Path(record["image"]).name} | record
    classes = [_without_bulk(figures) for figures in record["classes"]]
    return _without_bulk(record) | {"classes": classes, "pictures": address(record["name"])}


def _without_bulk(figures: Record) -> Record:
    return {key: value for key, value in figures.items() if key not in _NOT_SHOWN}
