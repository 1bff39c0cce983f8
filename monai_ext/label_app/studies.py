"""The studies folder, as MONAI Label's routes use it."""

import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

from fastapi import HTTPException
from monailabel.datastore.local import DataModel, ImageLabelModel, LocalDatastore
from monailabel.utils.sessions import Sessions

from monai_ext.classes import Classes
from monai_ext.data.entries import DataList, Entry
from monai_ext.data.subjects import subjects_of
from monai_ext.errors import UserError
from monai_ext.files import atomic_path, write_text
from monai_ext.given_spacing import GivenSpacing
from monai_ext.io import LeftOut, read_volume
from monai_ext.io.formats import format_suffix
from monai_ext.label_app import uploads
from monai_ext.label_app.fields import LabelFields
from monai_ext.label_app.labels import FINAL, ORIGINAL, LabelFolder, only_label
from monai_ext.label_app.scans import INDEX, ScanFolder, are_same, as_file_name

RENAME = "In 3D Slicer, rename the volume, and then press Upload Volume."


class Studies(LocalDatastore):
    """MONAI Label's datastore, which here takes in only what training can read, and replaces files atomically.

    Args:
        scratch: a folder for the copies of scans that clients cannot open.
        rounds: the folder of the rounds of training.
        subject_pattern: finds the patient in a scan's path, as for `segclr-oct datalist`.
    """

    def __init__(
        self,
        folder: Path,
        classes: Classes,
        scratch: Path,
        *,
        rounds: Path | None = None,
        spacing: GivenSpacing | None = None,
        subject_pattern: str | None = None,
    ) -> None:
        self._labels = LabelFolder(folder / "labels", classes)
        self._scans = ScanFolder(folder, [self._labels.root, folder / "runs", rounds or folder], scratch, spacing)
        self._subject_pattern = subject_pattern
        self._refused: set[tuple[str | None, str]] = set()
        try:
            super().__init__(str(folder))
        except OSError as error:
            raise UserError(f"{folder}: labels cannot be stored in it ({error.strerror}). Serve a copy.") from error
        except ValueError as error:
            raise UserError(f"{folder / INDEX}: is damaged. Delete it; no label is lost.") from error

    def id_of(self, name: str, client: str | None = None) -> str:
        """The id of the scan that a client means, which may have been put there a moment ago."""
        self.refresh()
        image_id = name if name in self._scans.by_id else as_file_name(name)
        if image_id not in self._scans.by_id:
            raise HTTPException(404, f"There is no scan {name!r}. Give its file name without the extension.")
        # The plug-in goes on using a volume's first name, and would get or overwrite the label of another patient.
        if client and (client, image_id) in self._refused:
            raise HTTPException(409, f"{name!r} names another scan here than the one that you sent. {RENAME}")
        return image_id

    def hand_out(self, image_id: str, client: str | None) -> None:
        """Note that from now on, `client` means this scan by this id."""
        self._refused.discard((client, image_id))

    def scan(self, image_id: str) -> Path:
        return self._scans.path(image_id)

    def stamp(self, image_id: str) -> object:
        return self._scans.stamp(image_id)

    def left_out(self) -> list[LeftOut]:
        """The files that are neither a scan nor the label of one."""
        labels = self._labels.by_id(FINAL)
        strays = [file for image_id in labels.keys() - self._scans.by_id.keys() for file in labels[image_id]]
        return self._scans.left_out + [LeftOut(file, "No scan has this label's name.") for file in sorted(strays)]

    def entries(self) -> dict[str, Entry]:
        """Each scan's entry by its id. Labelled scans are the source, and all others the target."""
        self.refresh()
        labels = self._labels.by_id(FINAL)
        entries = {}
        for image_id in sorted(self._scans.by_id):
            label = only_label(labels.get(image_id, []))
            domain = "source" if label else "target"
            entries[image_id] = Entry(self.scan(image_id), label, domain=domain, spacing=self._scans.spacing)
        return entries

    def contents(self) -> tuple[DataList, dict[str, Entry]]:
        """A data list with the classes alone, and the `entries` with their patients as subjects."""
        entries = self.entries()
        patients = subjects_of([entry.image for entry in entries.values()], self._scans.root, self._subject_pattern)
        for image_id, entry in entries.items():
            entries[image_id] = replace(entry, subject=patients.get(entry.image, image_id))
        return self._labels.listed, entries

    def get_image_uri(self, image_id: str) -> str:
        return str(self._scans.single_file(self.id_of(image_id)))

    def get_image_info(self, image_id: str) -> dict[str, Any]:
        known = self._datastore.objects.get(image_id) or self._datastore.objects[self.id_of(image_id)]
        return known.image.model_dump()["info"]

    def get_label_uri(self, label_id: str, label_tag: str) -> str:
        found = self._labels.path(self.id_of(label_id), label_tag) if label_tag in (FINAL, ORIGINAL) else None
        return str(found or "")

    def add_image(self, image_id: str, image_filename: str, image_info: dict[str, Any]) -> str:
        name, client = image_id, image_info.get("client_id")
        self.refresh()
        image_id = name if name in self._scans.by_id else as_file_name(name)
        uploads.check_name(image_id)
        with uploads.calling(image_filename, "the uploaded scan"):
            volume = read_volume(Path(image_filename), self._scans.spacing)
        if image_id not in self._scans.by_id:
            with atomic_path(self._scans.root / (image_id + format_suffix(Path(image_filename)))) as scratch:
                shutil.copyfile(image_filename, scratch)
            self.refresh()
            self.update_image_info(image_id, image_info)
        # 3D Slicer sends a scan that was opened from disk before it asks for a mask or submits a label.
        elif not are_same(volume, self._scans.read(image_id)):
            self._refused.add((client, image_id))
            raise HTTPException(409, f"Another scan is named {name!r} already. {RENAME}")
        self.hand_out(image_id, client)
        return image_id

    def save_label(self, image_id: str, label_filename: str, label_tag: str, label_info: dict[str, Any]) -> str:
        fields = LabelFields.model_validate(label_info)
        image_id = self.id_of(image_id, fields.client_id)
        volume = self._scans.read(image_id)
        with uploads.calling(label_filename, "the uploaded label"):
            mask = self._labels.read_submitted(Path(label_filename), volume, fields)
        self._labels.add(image_id, label_tag, mask, volume)
        self.refresh()
        self.update_label_info(image_id, label_tag, {"client_id": fields.client_id})
        return image_id

    def _reconcile_datastore(self) -> None:
        """Make MONAI Label's index list the files that are there."""
        self._scans.refresh()
        labels = {tag: self._labels.by_id(tag) for tag in (FINAL, ORIGINAL)}
        objects = {}
        for image_id in self._scans.by_id:
            known = self._datastore.objects.get(image_id)
            image = _indexed(image_id, self._scans.suffix(image_id), known and known.image)
            objects[image_id] = ImageLabelModel(image=image)
            for tag, found in labels.items():
                if image_id in found:
                    earlier = known and known.labels.get(tag)
                    objects[image_id].labels[tag] = _indexed(image_id, format_suffix(found[image_id][0]), earlier)
        if objects != self._datastore.objects:
            self._datastore.objects = objects
            self._update_datastore_file()

    def _update_datastore_file(self, lock: bool = True) -> None:
        text = self._datastore.model_dump_json(exclude={"base_path"}, indent=2, ensure_ascii=True)
        write_text(Path(self._datastore_config_path), text)


def _indexed(image_id: str, suffix: str, earlier: DataModel | None) -> DataModel:
    return DataModel(ext=suffix, info=(earlier.info if earlier else {}) | {"name": image_id + suffix})


class ScanSessions(Sessions):
    """Scans that a client lends for an hour, to have them segmented."""

    def __init__(self, folder: Path, spacing: GivenSpacing | None = None) -> None:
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
