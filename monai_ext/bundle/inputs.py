"""From the settings of the three configs to the data that each works on."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from monai.utils import ensure_tuple
from torch import nn

from monai_ext.classes import Classes
from monai_ext.data.datalist import load_datalist
from monai_ext.data.entries import SECTIONS, DataList, Entry
from monai_ext.data.splits import for_training
from monai_ext.errors import UserError
from monai_ext.ranks import from_first_rank
from monai_ext.reports.predictions import PredictionFolder
from monai_ext.runs.model import Model
from monai_ext.transforms import RetinaView


def open_datalist(folder: str | Path, datalist: str | Path | None) -> DataList | None:
    return None if datalist is None else load_datalist(Path(folder, datalist))


def classes_of(datalist: DataList | None, bundle_root: str | Path) -> Classes:
    """The data list's classes. Without one they are the bundle's own, so that its network can be built alone."""
    return datalist.classes if datalist else Model(bundle_root).classes


def training_data(
    datalist: DataList | None, *, label_share: float, use_unlabeled: bool, use_target_labels: bool
) -> DataList:
    """The sections that a run reads. With `use_target_labels`, it is the upper bound: `target_training` alone."""
    if datalist is None:
        raise UserError("--datalist is missing.")
    if use_target_labels:
        if not datalist.target_training:
            raise UserError(f"{datalist.path}: an upper bound needs labelled target scans in target_training.")
        datalist = replace(datalist, training=datalist.target_training, validation=())
    datalist = for_training(datalist, label_share=label_share)
    if use_unlabeled and not datalist.unlabeled:
        raise UserError(
            f"{datalist.path}: the unlabeled section is empty. List scans of the target device in it, or train "
            "without any by --use_unlabeled False."
        )
    return datalist if use_unlabeled else replace(datalist, unlabeled=())


def start_from(network: nn.Module, run: str | Path | None, classes: Classes, view: RetinaView) -> nn.Module:
    """`network`, with the weights of an earlier run if one is given."""
    if run is None:
        return network
    model = Model(run)
    _require_same_classes(model, classes, "The data list")
    if model.view.pixel_mm != view.pixel_mm:
        raise UserError(
            f"{run}: was trained with pixel_mm {list(model.view.pixel_mm)}. Use the same, to start from it."
        )
    return model.load_into(network)


def input_paths(folder: str | Path, inputs: Any) -> list[Path]:
    """One or several files and folder trees, as paths."""
    return [Path(folder, str(path)) for path in ensure_tuple(inputs)]


def pending_scans(results: PredictionFolder, spacing: Any) -> list[dict[str, Any]]:
    """The items of a prediction. The first rank chooses them, so that all ranks share out the same ones."""
    scans = from_first_rank(results.pending)
    return [{"path": scan, "image": scan, "spacing": spacing, "eye": results.eye(scan)} for scan in scans]


def scored_scans(datalist: DataList, section: str, model: Model) -> list[dict[str, Any]]:
    """The items of an evaluation."""
    _require_same_classes(model, datalist.classes, str(datalist.path))
    entries = labelled_entries(datalist, section)
    return [{"path": entry.image, "image": entry.image, "spacing": entry.spacing, "entry": entry} for entry in entries]


def labelled_entries(datalist: DataList, section: str) -> list[Entry]:
    if section not in SECTIONS:
        raise UserError(f"There is no section {section!r}. Choose one of {', '.join(SECTIONS)}.")
    if section == "validation" and not datalist.validation:
        datalist = for_training(datalist)
    if not (entries := [entry for entry in getattr(datalist, section) if entry.label]):
        raise UserError(f"{datalist.path}: the {section} section has no labelled scan. Choose another with --section.")
    return entries


def _require_same_classes(model: Model, classes: Classes, owner: str) -> None:
    if [name.casefold() for name in classes.names[1:]] != [name.casefold() for name in model.classes.names[1:]]:
        raise UserError(
            f"{owner} has the classes {', '.join(classes.names[1:])}, but {model.root} was trained on "
            f"{', '.join(model.classes.names[1:])}. Give the list the model's classes, in that order."
        )
