"""One scan's files in a prediction folder."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np

from monai_ext.classes import Classes
from monai_ext.engines.prediction import Prediction
from monai_ext.errors import UserError
from monai_ext.files import scratch_path, write_text
from monai_ext.io import read_label, write_mask
from monai_ext.reports.own_files import digest_of, read_stored
from monai_ext.reports.predictions import format_1
from monai_ext.reports.predictions.lock import RECORDS, locked
from monai_ext.reports.predictions.mask_names import MASK_SUFFIX
from monai_ext.reports.predictions.records import Record
from monai_ext.reports.predictions.stamps import content_stamp


class StoredScan:
    """The mask, and three files in `.records`: the last result, a failure since, and how the mask was written.

    The last of these has the `digests` of the masks that the model made, so any other is the user's correction. It
    also has their `classes`, and the `content` stamp of the scan that they belong to.
    """

    def __init__(self, folder: Path, name: str) -> None:
        self.folder, self.name = folder, name
        self.mask = folder / f"{name}{MASK_SUFFIX}"
        self._result, self._failure, self._origin = (
            folder / RECORDS / f"{name}.{kind}.json" for kind in ("figures", "failure", "mask")
        )

    def result(self) -> Record:
        """Empty where there is none."""
        record = read_stored(self._result)
        return format_1.upgrade(record) if "classes" in record and not record.get("withdrawn") else {}

    def unchecked_result(self) -> Record:
        """The result as it is stored, if release 0.1 made it, which measured whatever it was given. Else empty."""
        record = read_stored(self._result)
        return record if format_1.is_result(record) else {}

    def withdraw_unchecked_result(self) -> None:
        """Take its figures out of the tables. They stay in the record, which also tells whose the mask is."""
        write_text(self._result, json.dumps(self.unchecked_result() | {"withdrawn": True}))

    def failure(self) -> Record:
        """The `message`, `stamp` and `content` of a failure since the last result; empty where there is none."""
        return read_stored(self._failure) or format_1.failure(read_stored(self._result))

    def fail(self, message: str, stamp: str, content: str | None) -> None:
        write_text(self._failure, json.dumps({"message": message, "stamp": stamp, "content": content}))

    def clear_failure(self) -> None:
        self._failure.unlink(missing_ok=True)

    def with_correction(self, prediction: Prediction) -> Prediction:
        """`prediction`, with the user's mask in place of the model's if there is one.

        Raises:
            UserError: if that mask cannot be read, or cannot belong to this scan.
        """
        with locked(self.folder):
            origin, digest = self._read_origin(), digest_of(self.mask)
        if digest is None or digest in origin["digests"]:
            return prediction
        volume = prediction.volume
        advice = "It is left as it is. Move it away to have the scan segmented anew."
        if origin.get("content") not in (None, content_stamp(volume.path)):
            raise UserError(f"{volume.path}: has changed since its mask {self.mask} was corrected. {advice}")
        classes = Classes(*origin["classes"]) if "classes" in origin else prediction.classes
        try:
            mask = _to_indices(read_label(self.mask, volume), classes, self.mask)
        except UserError as error:
            raise UserError(f"{volume.path}: its corrected mask cannot be used. {error} {advice}") from error
        if classes == prediction.classes and np.array_equal(mask, prediction.mask):
            # An editor has saved it without a change.
            write_text(self._origin, json.dumps(origin | {"digests": [digest]}))
            return prediction
        return replace(prediction, mask=mask, classes=classes, corrected=True)

    def save(self, prediction: Prediction, record: Record) -> None:
        """Write the record, and the mask unless it is the user's."""
        if prediction.corrected:
            with locked(self.folder):
                if not self._origin.exists():
                    write_text(self._origin, json.dumps(self._read_origin() | {"content": record["content"]}))
                self._write_result(record)
            return
        scratch = scratch_path(self.mask)
        try:
            write_mask(prediction.classes.to_values(prediction.mask), prediction.volume, scratch)
            with locked(self.folder):
                self._replace_mask(scratch, prediction.classes, record["content"])
                self._write_result(record)
        finally:
            scratch.unlink(missing_ok=True)

    def _replace_mask(self, scratch: Path, classes: Classes, content: str | None) -> None:
        earlier = digest_of(self.mask)
        if earlier and earlier not in self._read_origin()["digests"]:
            raise UserError(f"{self.mask}: was changed during the run. Run the command again to measure from it.")
        if earlier and not self._origin.exists():
            format_1.keep_mask(self.mask)
        # Written first and with both digests, so that after a crash neither mask passes for a correction.
        origin = {"digests": [earlier, digest_of(scratch)], "classes": [classes.names, classes.values]}
        write_text(self._origin, json.dumps(origin | {"content": content}))
        scratch.replace(self.mask)

    def _write_result(self, record: Record) -> None:
        write_text(self._result, json.dumps(record | {"mask": self.mask.name, "mask_digest": digest_of(self.mask)}))
        self.clear_failure()

    def _read_origin(self) -> Record:
        return read_stored(self._origin) or format_1.mask_origin(read_stored(self._result), self.mask)


def _to_indices(values: np.ndarray, classes: Classes, path: Path) -> np.ndarray:
    mask = np.zeros_like(values, np.uint8)
    for index in classes.foreground:
        mask[values == classes.values[index]] = index
    if len(unknown := np.unique(values[(mask == 0) & (values != classes.values[0])])):
        known = ", ".join(f"{value} {name}" for value, name in zip(classes.values, classes.names, strict=True))
        raise UserError(f"{path}: holds the label value {unknown[0]}, but the classes are {known}.")
    return mask
