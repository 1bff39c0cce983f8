"""The tables of a prediction folder. Each column is a key of a scan's record, or of one of its classes."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from monai_ext.measure import measurements
from monai_ext.measure.quality import QUALITY_COLUMNS
from monai_ext.measure.visits import Visits
from monai_ext.reports.predictions.records import Record, Records, has_result
from monai_ext.reports.tables import write_csv

SCAN_COLUMNS = (
    "image",
    "status",
    "reasons",
    *measurements.SCAN_COLUMNS,
    *QUALITY_COLUMNS,
    "corrected",
    "mask",
    "model",
    "model_name",
    "details",
)
VOLUME_COLUMNS = ("image", "class", *measurements.CLASS_COLUMNS, "status", "corrected", "mask", "model", "notes")
AREA_COLUMNS = ("image", "class", "bscan", "area_mm2")
LABEL_COLUMNS = ("image", "bscan", "doubt", "doubtful_mm2", "mask")
TABLES = ("scans.csv", "volumes.csv", "areas.csv", "to_label.csv")


def write_tables(folder: Path, records: Records, to_label: Sequence[Record], visits: Visits) -> None:
    write_csv(folder / "to_label.csv", *visits.join(LABEL_COLUMNS, to_label))
    write_csv(folder / "scans.csv", *visits.join(SCAN_COLUMNS, _scan_rows(records)))
    write_csv(folder / "volumes.csv", *visits.join(VOLUME_COLUMNS, _class_rows(records)))
    write_csv(folder / "areas.csv", *visits.join(AREA_COLUMNS, _area_rows(records)))


def _scan_rows(records: Records) -> Iterator[Record]:
    for record in records():
        details = " ".join(finding["text"] for finding in record["findings"])
        yield record | {"reasons": "; ".join(record["reasons"]), "details": details}


def _class_rows(records: Records) -> Iterator[Record]:
    for record in filter(has_result, records()):
        yield from (record | figures | {"notes": " ".join(record["notes"])} for figures in record["classes"])


def _area_rows(records: Records) -> Iterator[Record]:
    for row in _class_rows(records):
        for bscan, area in enumerate(row["areas_mm2"]):
            yield {"image": row["image"], "class": row["class"], "bscan": bscan, "area_mm2": area}
