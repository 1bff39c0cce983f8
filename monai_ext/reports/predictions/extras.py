"""The files of a scan besides its mask: the surfaces, and the mask in the formats of `--also`."""

import re
from collections.abc import Sequence
from pathlib import Path

from monai_ext.engines.prediction import Prediction
from monai_ext.errors import UserError
from monai_ext.findings import Finding
from monai_ext.io import scan_files
from monai_ext.io.formats.dicom import is_dicom
from monai_ext.reports.handover.png import png_paths, write_pngs
from monai_ext.reports.handover.slicer import write_seg_nrrd
from monai_ext.reports.handover.surfaces import write_surfaces
from monai_ext.reports.own_files import keeping_changes, read_stored
from monai_ext.reports.predictions.lock import RECORDS, locked
from monai_ext.reports.predictions.records import Record, for_review

ENDINGS = {"png": "_seg", "nrrd": "_seg.seg.nrrd", "dicom": "_seg.dcm"}


def parse_formats(also: str | Sequence[str] | None) -> list[str]:
    """`png,nrrd` and `["PNG", "nrrd"]` alike."""
    text = ",".join(map(str, also)) if isinstance(also, list | tuple) else str(also or "")
    formats = set(re.findall(r"[^\s,;]+", text.lower()))
    if unknown := sorted(formats - ENDINGS.keys()):
        raise UserError(f"--also {text}: {unknown[0]} is no format of masks. Use any of {', '.join(ENDINGS)}.")
    return sorted(formats)


def save_extras(prediction: Prediction, record: Record, folder: Path, name: str, also: Sequence[str]) -> Record:
    """Write the files, and return the record with their names as `files`, and with why any could not be written.

    A format that an earlier run wrote is written again, so that no copy falls behind the mask.
    """
    volume, classes, ledger = prediction.volume, prediction.classes, folder / RECORDS / f"{name}.files.json"
    paths = {kind: folder / f"{name}{ending}" for kind, ending in ENDINGS.items()}
    written = read_stored(ledger)
    files_of = {kind: png_paths(volume, path) if kind == "png" else [path] for kind, path in paths.items()}
    earlier = [kind for kind, files in files_of.items() if files[0].name in written and files[0].exists()]
    paths = {kind: path for kind, path in paths.items() if kind in (*also, *earlier)}
    if prediction.surfaces:
        paths["surfaces"] = folder / f"{name}_surfaces.npz"
    if "dicom" in paths and not any(map(is_dicom, scan_files(volume.path)[:1])):
        del paths["dicom"]
        record = record | {"notes": [*record["notes"], "The scan is not DICOM, so it has no DICOM Segmentation."]}
    files = [file for kind, path in paths.items() for file in files_of.get(kind, [path])]

    with locked(folder), keeping_changes(files, ledger):
        if prediction.surfaces:
            write_surfaces(prediction.surfaces, volume, paths["surfaces"])
        if "png" in paths:
            write_pngs(prediction.mask, classes, volume, paths["png"])
        if "nrrd" in paths:
            write_seg_nrrd(prediction.mask, classes, volume, paths["nrrd"])
        if "dicom" in paths:
            from monai_ext.reports.handover.dicom import write_segmentation

            try:
                write_segmentation(prediction, record["model"], paths["dicom"])
            except UserError as error:
                record = for_review(record, Finding("no DICOM Segmentation", str(error)))
    return record | {"files": [path.name for path in paths.values() if path.exists()]}
