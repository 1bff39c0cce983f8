"""The output folder of a prediction: masks, tables and a page, built up scan by scan."""

import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import astuple
from pathlib import Path
from typing import Any

import numpy as np

from monai_ext.classes import Classes
from monai_ext.errors import UserError
from monai_ext.files import write_text
from monai_ext.io import scan_files, write_mask
from monai_ext.measure import etdrs
from monai_ext.measure.eyes import find_eyes
from monai_ext.measure.measurements import Measurements
from monai_ext.reports import viewer
from monai_ext.reports.mask_names import MASK_SUFFIX, claim_names
from monai_ext.reports.pages import write_page
from monai_ext.reports.pictures import class_colour
from monai_ext.reports.tables import write_csv
from monai_ext.volume import Volume

VOLUME_COLUMNS = (
    "image",
    "class",
    "volume_nl",
    *(f"volume_{diameter}mm_nl" for diameter in etdrs.DISCS),
    "max_height_1mm_um",
    *(f"{sector}_nl" for sector in etdrs.SECTORS),
    "max_area_mm2",
    "bscans_with_class",
    "bscans",
    "pattern",
    "laterality",
    "first_bscan",
    "centre",
    "centre_ascan",
    "centre_bscan",
    *(f"coverage_{diameter}mm" for diameter in etdrs.DISCS),
    "mask",
    "model",
    "notes",
)
AREA_COLUMNS = ("image", "class", "bscan", "area_mm2")

Record = dict[str, Any]


class PredictionFolder:
    """Collects the results of a batch, so that an interrupted one continues where it stopped.

    Each scan leaves a record in `.records`, written last and atomically; the tables and the page are made from the
    records alone, those of earlier batches included. `add` and `fail` touch only their own scan's files, so threads
    and processes can share a folder.

    Args:
        model_id: changes whenever the model's output would.
        spacing: as the user gave it. A scan is done again when this, the model, its eye or its files have changed.
        fovea: as on the command line; see `find_eyes`.
        laterality: likewise.
    """

    def __init__(
        self,
        output_dir: str | Path,
        scans: Sequence[Path],
        classes: Classes,
        model_id: str,
        spacing: Sequence[float | None] | None = None,
        fovea: str | None = None,
        laterality: str | None = None,
    ) -> None:
        self.folder = Path(os.path.realpath(output_dir))
        if (self.folder / "summary.json").exists():
            raise UserError(f"{output_dir}: holds an evaluation, whose table would be lost. Choose another output_dir.")
        self._classes, self._model_id = classes, model_id
        given = {_absolute(scan): Path(scan) for scan in scans}
        self._eyes = find_eyes(list(given), fovea, laterality)
        self._records = self.folder / ".records"
        self._names = claim_names(list(given), self.folder, self._records)
        self._given = {scan: path for scan, path in given.items() if scan in self._names}
        # Taken before any scan is read, so that a file which changes meanwhile is done again next time.
        settings = (model_id, astuple(classes), None if spacing is None else list(spacing))
        self._stamps = {
            scan: json.dumps([settings, astuple(self._eyes[scan]), _file_stamp(scan)]) for scan in self._given
        }

    def pending(self) -> list[Path]:
        """The scans, as they were given, that have no up-to-date result."""
        return [path for scan, path in self._given.items() if not self._is_finished(scan)]

    def add(self, volume: Volume, mask: np.ndarray) -> None:
        """Save and measure `mask`, which holds uint8 class indices on the grid of `volume`.

        Raises:
            UserError: if the fovea lies outside the scan or a file cannot be written. Pass it on to `fail`.
        """
        scan = _absolute(volume.path)
        measured = Measurements(volume, mask, len(self._classes), self._eyes[scan])
        pictures = viewer.draw_scan(measured, mask, viewer.scan_budget(len(self._names)))
        figures = zip(self._classes.foreground.items(), measured.of_classes(), strict=True)
        record = {
            **measured.of_scan(),
            "classes": [{"class": name, "colour": class_colour(index), **rest} for (index, name), rest in figures],
            "sectors": measured.sectors,
            "notes": [*volume.notes, *measured.notes()],
            "shape": mask.shape,
            "spacing": [None if step is None else float(step) for step in volume.spacing],
            "mask": self._mask_path(scan).name,
            "model": self._model_id,
        }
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
        finished, failures = [], {}
        class_names: dict[str, None] = {}
        models: dict[str, None] = {}
        for scan in self._names:
            record, path = self._read_record(scan), self._given.get(scan)
            if path and "failure" not in record and not self._is_finished(scan):
                failures[scan] = f"{path}: was not finished. Run the same command again to continue."
            elif self._is_complete(scan, record):
                finished.append(scan)
                class_names |= dict.fromkeys(figures["class"] for figures in record["classes"])
                models[record["model"]] = None
            elif "failure" in record and (path or scan.exists()):
                failures[scan] = record["failure"]

        write_csv(self.folder / "volumes.csv", VOLUME_COLUMNS, self._class_rows(finished))
        write_csv(self.folder / "areas.csv", AREA_COLUMNS, self._area_rows(finished))
        write_page(
            "predictions.html",
            self.folder / "report.html",
            count=len(finished),
            class_names=list(class_names),
            models=list(models),
            failures=list(failures.values()),
            sectors=etdrs.SECTORS,
            thickness_colours=viewer.THICKNESS_COLOURS,
            records=map(self._read_record, finished),
            details=(self._details(scan, viewer.scan_budget(len(finished))) for scan in finished),
        )
        return [message for scan, message in failures.items() if scan in self._given]

    def _class_rows(self, scans: Sequence[Path]) -> Iterator[Record]:
        for record in map(self._read_record, scans):
            yield from (record | figures | {"notes": " ".join(record["notes"])} for figures in record["classes"])

    def _area_rows(self, scans: Sequence[Path]) -> Iterator[Record]:
        for row in self._class_rows(scans):
            for bscan, area in enumerate(row["areas_mm2"]):
                yield {"image": row["image"], "class": row["class"], "bscan": bscan, "area_mm2": area}

    def _details(self, scan: Path, budget: int) -> Record:
        pictures = json.loads(self._pictures_path(scan).read_bytes())
        return self._read_record(scan) | {"stamp": None} | viewer.within_budget(pictures, budget)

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
