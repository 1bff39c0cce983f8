"""A batch of scans in its output folder, built up scan by scan."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple
from pathlib import Path
from typing import Any

from monai_ext import __version__
from monai_ext.engines.prediction import Prediction
from monai_ext.errors import UserError
from monai_ext.files import write_text
from monai_ext.findings import Finding
from monai_ext.io import discover, scan_exists
from monai_ext.measure.eyes import Eye, find_eyes
from monai_ext.measure.maps import ScanMaps
from monai_ext.reports.own_files import digest_of, keeping_changes, read_stored
from monai_ext.reports.predictions import format_1, page
from monai_ext.reports.predictions.extras import parse_formats, save_extras
from monai_ext.reports.predictions.lock import RECORDS, locked
from monai_ext.reports.predictions.mask_names import REGISTER, claim_names, read_names
from monai_ext.reports.predictions.moves import find_moves
from monai_ext.reports.predictions.picture_files import PICTURES_FOLDER
from monai_ext.reports.predictions.records import Record, for_review, record_of, record_without_result
from monai_ext.reports.predictions.spacings import find_spacings
from monai_ext.reports.predictions.stamps import content_stamp, file_stamp
from monai_ext.reports.predictions.stored_scan import StoredScan
from monai_ext.reports.predictions.study import CHANGES, Study, maps_path, open_visits
from monai_ext.reports.predictions.tables import TABLES, write_tables
from monai_ext.reports.predictions.to_label import first_to_label

SUMMARIES = (*TABLES, "report.html")
"""The files that cover all scans, and that every batch writes anew."""
MASK_CHANGED = Finding("mask changed", "Its mask has changed since it was measured. Run predict on this scan again.")


class PredictionFolder:
    """Collects the results of a batch, so that an interrupted one continues where it stopped.

    Each scan leaves a record in `.records`. The tables and the page are made from the records alone, those of earlier
    batches included. Threads and processes can share a folder. No result is removed, and nothing that the user has
    written or changed is replaced. Only the figures of release 0.1 for what turns out to be no usable scan are
    withdrawn.

    Args:
        inputs: scans, and folder trees to search for scans.
        model: its `Model.card`.
        settings: all else that shapes a result, as JSON. A scan is done again when these, the model, its eye, its
            files or its mask have changed.
        spacing: one for all scans, or a table; see `find_spacings`.
        fovea: as on the command line; see `find_eyes`.
        laterality: likewise.
        visits: the table of a study; see `read_visits`.
        also: further formats of the masks; see `parse_formats`.

    Attributes:
        skipped: why each file of the inputs that is no scan was left out.
        statuses: how many rows of `scans.csv` have each status, once the batch is finished.
    """

    def __init__(
        self,
        output_dir: str | Path,
        inputs: Sequence[Path],
        model: Mapping[str, str],
        *,
        settings: Mapping[str, Any] | None = None,
        spacing: Any = None,
        fovea: str | None = None,
        laterality: str | None = None,
        visits: str | Path | None = None,
        also: str | Sequence[str] | None = None,
    ) -> None:
        self.folder = Path(os.path.realpath(output_dir))
        self._model, self._also = model, parse_formats(also)
        self.statuses: Counter[str] = Counter()
        self._inputs = {_absolute(path) for path in inputs} | {Path(os.path.realpath(path)) for path in inputs}
        self._refuse_other_files()

        found, named = discover(inputs), set(read_names(self.folder).values())
        self._given = {_absolute(scan): scan for scan in found.scans if not self._is_output(scan, named)}
        others = [file for file in found.left_out if not self._is_output(file.path, named)]
        self.skipped = {_absolute(file.path): f"{file.path}: {file.reason}" for file in others}
        if not self._given and not self.skipped:
            raise UserError(f"{', '.join(map(str, inputs))}: holds no OCT scan. See docs/formats.md for what is read.")
        scans = list(self._given)
        with locked(self.folder):
            moves = find_moves(scans, read_names(self.folder), self.folder, self._is_gone)
            self._names = claim_names(scans, moves, self.folder)
        self._visits = open_visits(visits, list(self._names), self.folder)
        self._spacings = find_spacings(scans, spacing)
        self._eyes = find_eyes(scans, fovea, laterality, self._visits.eyes)
        # Taken before any scan is read, so that a file which changes meanwhile is done again next time.
        shared = (__version__, model["id"], settings, self._also)
        self._stamps = {
            scan: json.dumps([shared, self._spacings[scan], astuple(self._eyes[scan]), file_stamp(scan)], default=str)
            for scan in scans
        }

    def pending(self) -> list[Path]:
        """The scans, as they were given, that have no up-to-date result. The others lose any later failure."""
        pending = []
        for scan, path in self._given.items():
            stored = self._stored(scan)
            record = stored.result()
            is_current = record.get("stamp") == self._stamps[scan] and record["mask_digest"] == digest_of(stored.mask)
            is_current = is_current and all((self.folder / file).exists() for file in record["files"])
            if is_current and record["mask_digest"] and page.has_pictures(self.folder, stored.name):
                stored.clear_failure()
            else:
                pending.append(path)
        return pending

    def spacing(self, scan: Path) -> Any:
        """The spacing that the user has given for `scan`."""
        return self._spacings[_absolute(scan)]

    def eye(self, scan: Path) -> Eye:
        """What the user has stated about the eye in `scan`."""
        return self._eyes[_absolute(scan)]

    def with_correction(self, prediction: Prediction) -> Prediction:
        """`prediction`, with the folder's mask in place of the model's if the user has corrected that."""
        return self._stored(prediction.volume.path).with_correction(prediction)

    def add(self, prediction: Prediction) -> None:
        """Save a measured prediction.

        Raises:
            UserError: if a file cannot be written. Pass it on to `fail`.
        """
        scan = _absolute(prediction.volume.path)
        stored = self._stored(scan)
        record = record_of(prediction, self._model) | {"stamp": self._stamps[scan], "content": content_stamp(scan)}
        page.save_pictures(prediction, self.folder, stored.name)
        ScanMaps.of(prediction.measurements).save(maps_path(self.folder, stored.name))
        stored.save(prediction, save_extras(prediction, record, self.folder, stored.name, self._also))

    def fail(self, scan: Path, message: str, *, refused: bool = False) -> None:
        """Record why `scan` got no result. An earlier one stays, and the next batch tries again.

        Args:
            refused: whether reading or surveying the scan showed that it cannot be measured as it was given.
        """
        stored, content = self._stored(scan), content_stamp(Path(scan))
        if Path(scan).name not in message:
            message = f"{scan}: {message}"
        if refused and (unchecked := stored.unchecked_result()):
            # A drive that is not mounted, or a forgotten --spacing, says nothing against the earlier figures.
            lacks_spacing = self.spacing(scan) is None and "--spacing" in message
            if content is not None and not (lacks_spacing and format_1.had_given_spacing(unchecked)):
                stored.withdraw_unchecked_result()
                message = f"{message} {format_1.WITHDRAWN}"
        stored.fail(message, self._stamps[_absolute(scan)], content)

    def finish(self) -> list[str]:
        """Write the tables and the page, and return why scans of this batch got no result."""
        with locked(self.folder):
            # Another batch may have written to the folder meanwhile.
            names = read_names(self.folder)
            self._withdraw_former_scans(names)
            skipped = self._all_skipped()
            changed = {scan for scan, name in names.items() if _mask_has_changed(StoredScan(self.folder, name))}

            def records() -> Iterator[Record]:
                others = dict(skipped)
                for scan, name in names.items():
                    if record := self._record(scan, StoredScan(self.folder, name)):
                        others.pop(scan, None)
                        yield for_review(record, MASK_CHANGED) if scan in changed else record
                yield from (record_without_result("skipped", path, message) for path, message in others.items())

            self.statuses = Counter(record["status"] for record in records())
            to_label = first_to_label(records())
            study = Study(self.folder, self._visits, records)
            summaries = (*SUMMARIES, CHANGES) if self._visits else SUMMARIES
            with keeping_changes((self.folder / name for name in summaries), self.folder / RECORDS / "summaries.json"):
                write_tables(self.folder, records, to_label, self._visits)
                study.write_changes()
                page.write_report(self.folder, records, to_label, study)
            if not self._given:
                return ["None of the files is an OCT scan that can be read. See docs/formats.md for what is."]
            return [message for scan in self._given if (message := self._own_failure(scan))]

    def _record(self, scan: Path, stored: StoredScan) -> Record:
        """What the tables say of a scan of this batch or of an earlier one; empty for nothing."""
        result, message = stored.result(), stored.failure().get("message")
        if result:
            result |= {"image": str(scan), "name": stored.name}
            if message:
                return for_review(result, Finding("rerun failed", f"These are an earlier run's figures. {message}"))
            return result
        if scan in self._given:
            return record_without_result("failed", scan, message or self._unfinished(scan))
        if message and self._still_stands(scan):
            return record_without_result("failed", scan, message)
        return {}

    def _own_failure(self, scan: Path) -> str | None:
        """A batch with other settings may have failed on the same scan, or replaced its result. Neither counts."""
        stored = self._stored(scan)
        if (failure := stored.failure()) and failure["stamp"] == self._stamps[scan]:
            return failure["message"]
        return None if stored.result() else self._unfinished(scan)

    def _unfinished(self, scan: Path) -> str:
        return f"{self._given[scan]}: was not finished. Run the same command again to continue."

    def _withdraw_former_scans(self, names: Mapping[Path, str]) -> None:
        """Release 0.1 took some things for a scan that are none, such as a folder with pictures of several eyes."""
        for scan, name in names.items():
            stored = StoredScan(self.folder, name)
            if scan not in self._given and self._is_input(scan) and stored.unchecked_result() and scan_exists(scan):
                stored.withdraw_unchecked_result()
                cause = self.skipped.get(scan, f"{scan}: It is not one scan.")
                self.skipped[scan] = f"{cause} {format_1.WITHDRAWN}"

    def _all_skipped(self) -> dict[Path, str]:
        """What this batch has left out, and what earlier ones have."""
        path = self.folder / RECORDS / "skipped.json"
        earlier = {Path(file): message for file, message in read_stored(path).items() if self._still_stands(Path(file))}
        skipped = earlier | self.skipped
        write_text(path, json.dumps({str(file): message for file, message in skipped.items()}))
        return skipped

    def _still_stands(self, path: Path) -> bool:
        """Whether an earlier batch's complaint holds: its file is there, and this batch has not looked at it again."""
        return not self._is_input(path) and file_stamp(path) is not None

    def _is_gone(self, scan: Path) -> bool:
        """Its files may still be there: a folder is no longer one scan once it holds a second series."""
        return file_stamp(scan) is None or (self._is_input(scan) and scan not in self._given)

    def _is_input(self, path: Path) -> bool:
        return not self._inputs.isdisjoint([path, *path.parents])

    def _stored(self, scan: Path) -> StoredScan:
        return StoredScan(self.folder, self._names[_absolute(scan)])

    def _refuse_other_files(self) -> None:
        if (self.folder / "summary.json").exists():
            raise UserError(
                f"{self.folder}: holds an evaluation, whose table would be lost. Choose another output_dir."
            )
        # In this order, because a batch that runs meanwhile writes its register first.
        present = [name for name in SUMMARIES if (self.folder / name).exists()]
        if present and not (self.folder / REGISTER).exists():
            raise UserError(
                f"{self.folder / present[0]}: was not written by predict, and would be replaced. "
                "Rename it, or choose another --output_dir."
            )

    def _is_output(self, path: Path, names: set[str]) -> bool:
        """The folder may lie within the inputs, or be one of them."""
        path = _absolute(path)
        if path == self.folder or not path.is_relative_to(self.folder):
            return False
        top = path.relative_to(self.folder).parts[0]
        of_scan = re.fullmatch(r"(.+)_(seg|surfaces)\b.*", top)
        return re.sub(r"\.kept\d+", "", top) in (*SUMMARIES, CHANGES, RECORDS, PICTURES_FOLDER) or bool(
            of_scan and of_scan[1] in names
        )


def _mask_has_changed(stored: StoredScan) -> bool:
    measured = stored.result().get("mask_digest")
    return measured is not None and digest_of(stored.mask) not in (measured, None)


def _absolute(scan: Path) -> Path:
    """One path per scan, however it was typed. A link to a file keeps its own name."""
    scan = Path(scan)
    return Path(os.path.realpath(scan)) if scan.name in ("", "..") else Path(os.path.realpath(scan.parent)) / scan.name
