"""The visits of a prediction folder, and its table of changes."""

import json
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

from monai_ext.files import write_text
from monai_ext.measure.changes import CHANGE_COLUMNS, Course, follow_eyes
from monai_ext.measure.visits import Visits, read_visits
from monai_ext.reports.own_files import read_stored
from monai_ext.reports.predictions.lock import RECORDS
from monai_ext.reports.predictions.records import Record, Records, has_result
from monai_ext.reports.tables import write_csv

logger = logging.getLogger(__name__)

CHANGES = "changes.csv"
_COMPARED = (
    *("image", "name", "status", "reasons", "model", "device", "shape", "spacing", "wet", "cst_um"),
    *("laterality", "first_bscan", "turned", "centre", "scan_centre_mm"),
)
"""What is held in memory of every scan's record."""


def maps_path(folder: Path, name: str) -> Path:
    return folder / RECORDS / f"{name}.maps.npz"


def open_visits(table: str | Path | None, scans: Sequence[Path], folder: Path) -> Visits:
    """Read `table`, or else the one that the folder was last given, so that a later batch keeps its columns."""
    remembered = folder / RECORDS / "visits.json"
    if table is not None:
        visits = read_visits(table, scans)
        write_text(remembered, json.dumps({"table": str(Path(table).absolute())}))
        return visits
    table = read_stored(remembered).get("table")
    if table and not Path(table).exists():
        logger.warning("%s is gone, so %s is not brought up to date. Give --visits again.", table, folder / CHANGES)
        return Visits()
    return read_visits(table, scans)


class Study:
    """The results of a folder by eye and visit."""

    def __init__(self, folder: Path, visits: Visits, records: Records) -> None:
        self.folder, self.visits = folder, visits
        results = filter(has_result, records()) if visits else ()
        self._records = {Path(record["image"]): _brief(record) for record in results}

    def courses(self) -> Iterator[Course]:
        """One eye at a time, each read anew from its files."""
        return follow_eyes(self.visits, self._stored)

    def write_changes(self) -> None:
        if self.visits:
            write_csv(self.folder / CHANGES, *self.visits.join(CHANGE_COLUMNS, self._rows()))

    def _rows(self) -> Iterator[Record]:
        for course in self.courses():
            yield from (row for step in course.steps for row in step.rows)
        for scan, record in self._records.items():
            if scan not in self.visits.by_scan:
                reason = "The scan has no row in the table of visits."
            elif not self._stored(scan):
                reason = "The scan's maps are missing. Run predict on it again."
            else:
                continue
            yield from (record | figures | {"notes": reason} for figures in record["classes"])

    def _stored(self, scan: Path) -> tuple[Record, Path] | None:
        record = self._records.get(scan)
        if record and (maps := maps_path(self.folder, record["name"])).exists():
            return record, maps
        return None


def _brief(record: Record) -> Record:
    classes = [{key: figures.get(key) for key in ("class", "colour", "volume_nl")} for figures in record["classes"]]
    return {key: record.get(key) for key in _COMPARED} | {"classes": classes}
