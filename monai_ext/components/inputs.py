"""From the settings of the three configs to the data that each works on."""

from pathlib import Path
from typing import Any

from monai.utils import ensure_tuple

from monai_ext.data.datalist import load_datalist
from monai_ext.data.entries import SECTIONS, DataList, Entry
from monai_ext.data.splits import for_training
from monai_ext.errors import UserError
from monai_ext.ranks import from_first_rank
from monai_ext.reports.predictions import PredictionFolder


def open_datalist(folder: str | Path, datalist: str | Path | None) -> DataList | None:
    return None if datalist is None else load_datalist(Path(folder, datalist))


def input_paths(folder: str | Path, inputs: Any) -> list[Path]:
    """One or several files and folder trees, as paths."""
    return [Path(folder, str(path)) for path in ensure_tuple(inputs)]


def pending_scans(results: PredictionFolder) -> list[dict[str, Any]]:
    """The items of a prediction. The first rank chooses them, so that all ranks share out the same ones."""
    scans = from_first_rank(results.pending)
    return [{"path": scan, "image": scan, "spacing": results.spacing(scan), "eye": results.eye(scan)} for scan in scans]


def scored_scans(datalist: DataList, section: str) -> list[dict[str, Any]]:
    """The items of an evaluation."""
    entries = labelled_entries(datalist, section)
    return [
        {"path": one.image, "image": one.image, "spacing": one.spacing, "orientation": one.orientation, "entry": one}
        for one in entries
    ]


def labelled_entries(datalist: DataList, section: str) -> list[Entry]:
    if section not in SECTIONS:
        raise UserError(f"There is no section {section!r}. Choose one of {', '.join(SECTIONS)}.")
    if section == "validation" and not datalist.validation:
        datalist = for_training(datalist)
    if not (entries := [entry for entry in getattr(datalist, section) if entry.label]):
        raise UserError(f"{datalist.path}: the {section} section has no labelled scan. Choose another with --section.")
    return entries
