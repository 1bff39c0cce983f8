"""The studies folder, in MONAI Label's layout: scans at the top, and submitted labels in `labels/final`."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from fastapi import HTTPException
from monailabel.datastore.local import LocalDatastore
from monailabel.utils.sessions import Sessions

from monai_ext.classes import IGNORE, Classes
from monai_ext.data.cases import read_classes
from monai_ext.data.entries import DataList, Entry
from monai_ext.errors import UserError
from monai_ext.files import atomic_path, write_text
from monai_ext.io import read_label, read_volume, write_mask
from monai_ext.label_app import uploads
from monai_ext.label_app.fields import LabelFields, Segment
from monai_ext.volume import Volume

SUFFIXES = (*uploads.SUFFIXES, ".mha", ".mhd")
"""What 3D Slicer opens on the same grid as the mask."""
FINAL = "final"
UNGRADED = "ignore"


def file_indices(volume: Volume) -> list[int]:
    """For each B-scan of a volume, its index in the file, which is what a viewer shows."""
    return list(range(volume.voxels.shape[2]))[:: -1 if volume.grid.flipped[2] else 1]


class Studies(LocalDatastore):
    """MONAI Label's datastore, which here takes in only what training can read, and replaces files atomically.

    A stored label holds the model's label values, and 255 where nobody graded (or, if that is a class, the highest
    free value below).
    """

    def __init__(self, folder: Path, classes: Classes, spacing: Sequence[float] | None = None) -> None:
        self._folder = folder
        self._spacing = tuple(spacing) if spacing else None
        self._listed = DataList(folder, classes, ignore=(max(set(range(IGNORE + 1)) - set(classes.values)),))
        try:
            super().__init__(str(folder))
        except OSError as error:
            raise UserError(f"{folder}: labels cannot be stored in it ({error.strerror}). Serve a copy.") from error
        except ValueError as error:
            raise UserError(f"{folder / 'datastore_v2.json'}: is damaged. Delete it; no label is lost.") from error

    def scan(self, image_id: str) -> Path:
        """The file of a scan, which may have been put there a moment ago."""
        if not Path(self.get_image_uri(image_id)).is_file():
            self.refresh()
        if not (uri := self.get_image_uri(image_id)):
            raise HTTPException(404, f"There is no scan {image_id!r}. Give its file name without the extension.")
        return self._only(Path(uri))

    def contents(self) -> tuple[DataList, dict[str, Entry]]:
        """A data list with the classes alone, and each scan's entry by its id."""
        self.refresh()
        entries = {}
        for image_id in sorted(self.list_images()):
            label = self._only(Path(uri)) if (uri := self.get_label_uri(image_id, FINAL)) else None
            domain = "source" if label else "target"
            entries[image_id] = Entry(self.scan(image_id), label, (), image_id, domain, self._spacing)
        return self._listed, entries

    def add_image(self, image_id: str, image_filename: str, image_info: dict[str, Any]) -> str:
        uploads.check_name(image_id)
        with uploads.calling(image_filename, "the uploaded scan"):
            volume = read_volume(Path(image_filename), self._spacing)
        self.refresh()
        if image_id not in self.list_images():
            with atomic_path(self._folder / (image_id + self._to_id(image_filename)[1].lower())) as scratch:
                shutil.copyfile(image_filename, scratch)
            self.refresh()
            self.update_image_info(image_id, image_info)
        # 3D Slicer sends a scan that was opened from disk again with its label.
        elif not np.array_equal(volume.voxels, read_volume(self.scan(image_id), self._spacing).voxels):
            raise HTTPException(409, f"Another scan is named {image_id!r} already. Rename this one.")
        return image_id

    def save_label(self, image_id: str, label_filename: str, label_tag: str, label_info: dict[str, Any]) -> str:
        fields = LabelFields.model_validate(label_info)
        volume = read_volume(self.scan(image_id), self._spacing)
        with uploads.calling(label_filename, "the uploaded label"):
            mask = self._read_submitted(Path(label_filename), volume, fields.label_info)
        if fields.bscans:
            if max(fields.bscans) >= mask.shape[2]:
                raise UserError(f"{image_id} has the B-scans 0 to {mask.shape[2] - 1}. Correct bscans.")
            mask[..., ~np.isin(file_indices(volume), fields.bscans)] = IGNORE
        values = np.full(IGNORE + 1, self._listed.ignore[0], np.uint16)
        values[: len(self._listed.classes)] = self._listed.classes.values

        folder = Path(self._datastore.label_path(label_tag))
        path = folder / f"{image_id}.nii.gz"
        write_mask(values[mask], volume, path)
        for name in self._list_files(folder, None):
            if self._to_id(name)[0] == image_id and name != path.name:
                (folder / name).rename(folder / f"{name}.replaced")
        self.refresh()
        self.update_label_info(image_id, label_tag, {"client_id": fields.client_id})
        return image_id

    def _read_submitted(self, path: Path, volume: Volume, segments: list[Segment] | None) -> np.ndarray:
        """Class indices. 3D Slicer numbers segments by their place in its list, so there the names decide."""
        if not segments:
            return read_classes(path, volume, self._listed)
        classes = self._listed.classes
        by_name = {UNGRADED: IGNORE} | {name.casefold(): index for index, name in enumerate(classes.names)}
        names = {0: classes.names[0]} | {segment.idx: segment.name for segment in segments}
        raw = read_label(path, volume)
        mask = np.zeros_like(raw, np.uint8)
        for value in np.unique(raw).tolist():
            if (index := by_name.get(names.get(value, "").strip().casefold())) is None:
                found = f"the segment {names[value]!r}" if value in names else f"the unnamed value {value}"
                known = ", ".join([*classes.names[1:], UNGRADED])
                raise UserError(f"{path}: holds {found}. Delete it, or name it one of {known}.")
            mask[raw == value] = index
        return mask

    def _only(self, path: Path) -> Path:
        """Of two files with one id, MONAI Label would take either, and could pair a label with the wrong scan."""
        for twin in (path.with_name(self._to_id(path.name)[0] + suffix) for suffix in SUFFIXES):
            if twin.name.lower() != path.name.lower() and twin.is_file():
                raise UserError(f"{path} and {twin.name} have the same id. Rename one, or move it away.")
        return path

    def _list_files(self, path: Path | str, patterns: object) -> list[str]:
        # Hidden files are unfinished writes, or the ._ files of macOS.
        names = (file.name for file in Path(path).iterdir() if file.is_file())
        return sorted(name for name in names if name.lower().endswith(SUFFIXES) and not name.startswith("."))

    def _to_id(self, file: str) -> tuple[str, str]:
        length = next(len(suffix) for suffix in SUFFIXES if file.lower().endswith(suffix))
        return file[:-length], file[-length:]

    def _update_datastore_file(self, lock: bool = True) -> None:
        path = Path(self._datastore_config_path)
        write_text(path, self._datastore.model_dump_json(exclude={"base_path"}, indent=2, ensure_ascii=True))
        self._config_ts = path.stat().st_mtime


class ScanSessions(Sessions):
    """Scans that a client lends for an hour, to have them segmented."""

    def __init__(self, folder: Path, spacing: Sequence[float] | None = None) -> None:
        super().__init__(str(folder))
        self._spacing = spacing

    def add_session(self, data_file: str, expiry: int = 0, uncompress: bool = False) -> Any:
        try:
            with uploads.calling(data_file, "the uploaded scan"):
                read_volume(Path(data_file), self._spacing)
            self.remove_expired()
            return super().add_session(data_file, expiry)
        finally:
            Path(data_file).unlink(missing_ok=True)  # MONAI Label would leave a refused upload behind
