"""The labels in the studies folder. A new one adds to the scan's earlier one, of which a copy is kept."""

import shutil
from itertools import count
from pathlib import Path

import numpy as np

from monai_ext.classes import IGNORE, Classes
from monai_ext.data.cases import read_classes
from monai_ext.data.entries import DataList
from monai_ext.errors import UserError
from monai_ext.files import atomic_path
from monai_ext.io import read_label, scan_stem, write_mask
from monai_ext.io.formats import format_suffix
from monai_ext.label_app.fields import LabelFields
from monai_ext.label_app.scans import OPENED_BY_SLICER, file_indices
from monai_ext.runs.files import write_json
from monai_ext.runs.model import read_json
from monai_ext.volume import Volume

FINAL, ORIGINAL = "final", "original"
UNGRADED = "ignore"
SUFFIXES = (*OPENED_BY_SLICER, ".mhd")


class LabelFolder:
    """`<tag>/<id>.nii.gz` in `root`, and in `earlier/<id>` every label that a later one has replaced.

    A stored label holds the model's label values, and 255 where nobody graded (or, if that is a class, the highest
    free value below).

    Attributes:
        listed: a data list without entries, which says what those values mean.
    """

    def __init__(self, root: Path, classes: Classes) -> None:
        self.root = root
        self.listed = DataList(root.parent, classes, ignore=(max(set(range(IGNORE + 1)) - set(classes.values)),))
        self._names = {str(value): name for value, name in zip(classes.values[1:], classes.names[1:], strict=True)}
        self._record = root / "classes.json"
        stored = read_json(self._record) if self._record.exists() else {}
        if any(self._names.get(value, "").casefold() != name.casefold() for value, name in stored.items()):
            raise UserError(
                f"{root}: holds labels of {_listed(stored)}, but the model has {_listed(self._names)}. "
                "Give the model that they were made with as --model, or serve another folder."
            )

    def by_id(self, tag: str) -> dict[str, list[Path]]:
        """More than one file for an id is a fault, which `path` reports."""
        found: dict[str, list[Path]] = {}
        for file in sorted((self.root / tag).glob("[!.]*")):
            if format_suffix(file) in SUFFIXES and file.is_file():
                found.setdefault(scan_stem(file), []).append(file)
        return found

    def path(self, image_id: str, tag: str) -> Path | None:
        return only_label(self.by_id(tag).get(image_id, []))

    def read_submitted(self, path: Path, volume: Volume, fields: LabelFields) -> np.ndarray:
        """Class indices, with `IGNORE` for what the client has not graded."""
        if names := fields.segment_names():
            mask = self._by_name(path, volume, names)
        else:
            mask = read_classes(path, volume, self.listed)
        if fields.bscans:
            if max(fields.bscans) >= mask.shape[2]:
                raise UserError(f"The scan has the B-scans 0 to {mask.shape[2] - 1}. Correct bscans.")
            mask[..., ~np.isin(file_indices(volume), fields.bscans)] = IGNORE
        return mask

    def add(self, image_id: str, tag: str, mask: np.ndarray, volume: Volume) -> None:
        """Store class indices. Where they are `IGNORE`, the earlier label stays."""
        path, earlier = self.root / tag / f"{image_id}.nii.gz", self.path(image_id, tag)
        values = np.full(IGNORE + 1, self.listed.ignore[0], np.uint16)
        values[: len(self.listed.classes)] = self.listed.classes.values
        if earlier:
            if (mask == IGNORE).any():
                mask = np.where(mask == IGNORE, read_classes(earlier, volume, self.listed), mask)
            self._keep(earlier, volume, self.root / "earlier" / image_id, tag)
        write_json(self._record, self._names)
        write_mask(values[mask], volume, path)
        if earlier and earlier.name.casefold() != path.name.casefold():
            earlier.unlink()

    def _keep(self, label: Path, volume: Volume, folder: Path, tag: str) -> None:
        names = (f"{tag}_{number:03}" for number in count(1))
        name = next(name for name in names if not any(folder.glob(f"{name}.*")))
        if format_suffix(label) == ".mhd":  # a header, which finds its voxels only in its own folder
            write_mask(read_label(label, volume), volume, folder / f"{name}.nii.gz")
            return
        with atomic_path(folder / f"{name}{format_suffix(label)}") as scratch:
            shutil.copy2(label, scratch)

    def _by_name(self, path: Path, volume: Volume, names: dict[int, str]) -> np.ndarray:
        classes = self.listed.classes
        index_of = {UNGRADED: IGNORE} | {name.casefold(): index for index, name in enumerate(classes.names)}
        names = {0: classes.names[0]} | names
        raw = read_label(path, volume)
        mask = np.zeros_like(raw, np.uint8)
        for value in np.unique(raw).tolist():
            if (index := index_of.get(names.get(value, "").strip().casefold())) is None:
                found = f"the segment {names[value]!r}" if value in names else f"the unnamed value {value}"
                known = ", ".join([*classes.names[1:], UNGRADED])
                raise UserError(f"{path}: holds {found}. Delete it, or name it one of {known}.")
            mask[raw == value] = index
        return mask


def only_label(files: list[Path]) -> Path | None:
    """The label among a scan's files in `LabelFolder.by_id`, if it has one."""
    if len(files) > 1:
        raise UserError(f"{files[0]} and {files[1].name} have the same id. Rename one, or move it away.")
    return files[0] if files else None


def _listed(names: dict[str, str]) -> str:
    return ", ".join(f"{value} {name}" for value, name in names.items())
