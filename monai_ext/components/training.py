"""From the settings of `train.json` to the scans that a run reads."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

from monai_ext.classes import Classes
from monai_ext.components.inputs import input_paths
from monai_ext.data.entries import DataList, Entry
from monai_ext.data.splits import for_training
from monai_ext.errors import UserError
from monai_ext.io import discover
from monai_ext.runs.model import Model

logger = logging.getLogger(__name__)


def classes_of(datalist: DataList | None, root: str | Path | None) -> Classes:
    """The data list's classes. Without one they are those of the model in `root`, or of the starter."""
    return datalist.classes if datalist else Model(root).classes


def training_data(
    datalist: DataList | None, *, label_share: float, use_unlabeled: bool | str, use_target_labels: bool
) -> DataList:
    """The sections that a run reads. With `use_target_labels`, it is the upper bound: `target_training` alone.

    Args:
        use_unlabeled: True insists on unlabelled scans, and "auto" uses any that there are.
    """
    if datalist is None:
        raise UserError("--datalist is missing.")
    if use_target_labels:
        if not datalist.target_training:
            raise UserError(f"{datalist.path}: an upper bound needs labelled target scans in target_training.")
        datalist = replace(datalist, training=datalist.target_training, validation=())
    datalist = for_training(datalist, label_share=label_share)
    if use_unlabeled is True and not datalist.unlabeled:
        raise UserError(
            f"{datalist.path}: the unlabeled section is empty. List scans of the target device in it, or train "
            "without any by --use_unlabeled False."
        )
    return datalist if use_unlabeled else replace(datalist, unlabeled=())


def no_scans(*, classes: Classes) -> DataList:
    """The list of a run that learns from simulated scans alone."""
    return DataList(Path(), classes)


def unlabelled_data(
    *, classes: Classes, folder: str | Path, inputs: Any, spacing: Any, orientation: Any, datalist: DataList | None
) -> DataList:
    """The list of a run without labels: the scans in `inputs`, or the `unlabeled` section of a data list."""
    if bool(inputs) == bool(datalist):
        raise UserError("Give the scans to adapt to either as --inputs or as the unlabeled section of --datalist.")
    if datalist is None:
        stated = tuple(spacing) if isinstance(spacing, list) else spacing
        paths = input_paths(folder, inputs)
        found = discover(paths)
        for file in found.left_out:
            logger.warning("%s", file)
        if not (scans := found.scans):
            raise UserError(f"{', '.join(map(str, paths))}: holds no OCT scan. See docs/formats.md for what is read.")
        entries = [Entry(scan.absolute(), domain="target", spacing=stated, orientation=orientation) for scan in scans]
        return DataList(Path(folder), classes, unlabeled=tuple(entries))
    if spacing or orientation:
        raise UserError(f"{datalist.path}: a data list states spacing and orientation itself. Put them there.")
    if not datalist.unlabeled:
        raise UserError(f"{datalist.path}: the unlabeled section is empty. List the scans to adapt to in it.")
    tested = tuple(replace(entry, graded=()) for entry in datalist.test)
    return DataList(datalist.path, classes, unlabeled=datalist.unlabeled, test=tested)
