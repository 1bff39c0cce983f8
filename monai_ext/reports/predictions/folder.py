"""The output folder of a prediction: masks, tables and a page, built up scan by scan."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple
from pathlib import Path

from monai_ext.classes import Classes
from monai_ext.engines.prediction import Prediction
from monai_ext.errors import UserError
from monai_ext.files import write_text
from monai_ext.io import scan_files, write_mask
from monai_ext.measure.eyes import Eye, find_eyes
from monai_ext.reports.predictions.mask_names import MASK_SUFFIX, claim_names
from monai_ext.reports.predictions.page import draw_pictures, write_prediction_page
from monai_ext.reports.predictions.records import Record, record_of, record_without_result
from monai_ext.reports.predictions.tables import write_tables


class PredictionFolder:
    """Collects the results of a batch, so that an interrupted one continues where it stopped.

    Each scan leaves a record in `.records`, written last and atomically; the tables and the page are made from the
    records alone, those of earlier batches included. `add` and `fail` touch only their own scan's files, so threads
    and processes can share a folder.

    Args:
        model: its `Model.card`.
        spacing: as the user gave it. A scan is done again when this, the model, its eye or its files have changed.
        fovea: as on the command line; see `find_eyes`.
        laterality: likewise.
    """

    def __init__(
        self,
        output_dir: str | Path,
        scans: Sequence[Path],
        classes: Classes,
        model: Mapping[str, str],
        spacing: Sequence[float | None] | None = None,
        fovea: str | None = None,
        laterality: str | None = None,
    ) -> None:
        self.folder = Path(os.path.realpath(output_dir))
        if (self.folder / "summary.json").exists():
            raise UserError(f"{output_dir}: holds an evaluation, whose table would be lost. Choose another output_dir.")
        self._classes, self._model = classes, model
        given = {_absolute(scan): Path(scan) for scan in scans}
        self._eyes = find_eyes(list(given), fovea, laterality)
        self._records = self.folder / ".records"
        self._names = claim_names(list(given), self.folder, self._records)
        self._given = {scan: path for scan, path in given.items() if scan in self._names}
        # Taken before any scan is read, so that a file which changes meanwhile is done again next time.
        settings = (model["id"], astuple(classes), None if spacing is None else list(spacing))
        self._stamps = {
            scan: json.dumps([settings, astuple(self._eyes[scan]), _file_stamp(scan)]) for scan in self._given
        }

    def pending(self) -> list[Path]:
        """The scans, as they were given, that have no up-to-date result."""
        return [path for scan, path in self._given.items() if not self._is_finished(scan)]

    def eye(self, scan: Path) -> Eye:
        """What the user has stated about the eye in `scan`."""
        return self._eyes[_absolute(scan)]

    def add(self, prediction: Prediction) -> None:
        """Save a measured prediction.

        Raises:
            UserError: if a file cannot be written. Pass it on to `fail`.
        """
        volume, mask = prediction.volume, prediction.mask
        scan = _absolute(volume.path)
        pictures = draw_pictures(prediction, len(self._names))
        record = record_of(prediction, self._model) | {"mask": self._mask_path(scan).name}
        # A crash in between must not leave an old record to vouch for a new mask.
        self._record_path(scan).unlink(missing_ok=True)
        write_mask(self._classes.to_values(mask), volume, self._mask_path(scan))
        write_text(self._pictures_path(scan), json.dumps(pictures))
        self._write_record(scan, record)

    def fail(self, scan: Path, message: str) -> None:
        """Record why `scan` has no result, and remove any earlier one. The next batch tries it again."""
        if Path(scan).name not in message:
            message = f"{scan}: {message}"
        scan = _absolute(scan)
        for path in (self._record_path(scan), self._mask_path(scan), self._pictures_path(scan)):
            path.unlink(missing_ok=True)
        self._write_record(scan, {"failure": message})

    def finish(self) -> list[str]:
        """Write `volumes.csv`, `areas.csv` and `report.html`, and return why scans of this batch have no result."""
        # Another batch may have written to the folder meanwhile.
        self._names = claim_names(list(self._given), self.folder, self._records)
        scans, failures = [], {}
        for scan in self._names:
            record, path = self._read_record(scan), self._given.get(scan)
            if path and "failure" not in record and not self._is_finished(scan):
                failures[scan] = f"{path}: was not finished. Run the same command again to continue."
            elif self._is_complete(scan, record):
                scans.append(scan)
            elif "failure" in record and (path or scan.exists()):
                failures[scan] = record["failure"]

        def records() -> Iterator[Record]:
            for scan, message in failures.items():
                yield record_without_result("failed", message) | {"image": str(scan), "name": self._names[scan]}
            yield from map(self._read_record, scans)

        def pictures_of(record: Record) -> Record:
            return json.loads(self._pictures_path(Path(record["image"])).read_bytes())

        write_tables(self.folder, records)
        write_prediction_page(self.folder / "report.html", records, pictures_of)
        return [message for scan, message in failures.items() if scan in self._given]

    def _is_finished(self, scan: Path) -> bool:
        record = self._read_record(scan)
        return (
            self._is_complete(scan, record) and record["stamp"] == self._stamps[scan] and self._mask_path(scan).exists()
        )

    def _is_complete(self, scan: Path, record: Record) -> bool:
        return "classes" in record and self._pictures_path(scan).exists()

    def _read_record(self, scan: Path) -> Record:
        """Empty where there is none."""
        try:
            return json.loads(self._record_path(scan).read_bytes())
        except (FileNotFoundError, ValueError):
            return {}

    def _write_record(self, scan: Path, record: Record) -> None:
        identity = {"image": str(scan), "name": self._names[scan], "stamp": self._stamps[scan]}
        write_text(self._record_path(scan), json.dumps(identity | record))

    def _mask_path(self, scan: Path) -> Path:
        return self.folder / f"{self._names[scan]}{MASK_SUFFIX}"

    def _record_path(self, scan: Path) -> Path:
        return self._records / f"{self._names[scan]}.figures.json"

    def _pictures_path(self, scan: Path) -> Path:
        return self._records / f"{self._names[scan]}.pictures.json"


def _absolute(scan: Path) -> Path:
    """One path per scan, however it was typed. A link to a file keeps its own name."""
    scan = Path(scan)
    return Path(os.path.realpath(scan)) if scan.name in ("", "..") else Path(os.path.realpath(scan.parent)) / scan.name


def _file_stamp(scan: Path) -> list[int] | None:
    """The number, total size and summed modification times of a scan's files. None leaves the fault to the reader."""
    try:
        stats = [file.stat() for file in scan_files(scan)]
    except (OSError, UserError):
        return None
    return [len(stats), sum(stat.st_size for stat in stats), sum(stat.st_mtime_ns for stat in stats)]
