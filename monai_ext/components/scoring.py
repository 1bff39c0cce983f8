"""The steps that `evaluate.json` adds to the pipeline. Like those in `steps`, each turns an item into a new one."""

from dataclasses import replace

import numpy as np

from monai_ext.classes import IGNORE, Classes, match_names
from monai_ext.data.cases import read_classes
from monai_ext.data.entries import DataList
from monai_ext.engines.segmenter import Item
from monai_ext.errors import UserError
from monai_ext.metrics import graded_bscans
from monai_ext.runs.model import Model
from monai_ext.runs.seen import section_that_held


class LoadLabels:
    """Reads the labels of an item's `entry` as `label` and `other_labels`, and names the graded `bscans`."""

    def __init__(self, *, datalist: DataList) -> None:
        self.datalist = datalist

    def __call__(self, item: Item) -> Item:
        paths = item["entry"].label, *item["entry"].other_labels
        label, *others = (read_classes(path, item["image"], self.datalist) for path in paths)
        return item | {"label": label, "other_labels": others, "bscans": graded_bscans(label).tolist()}


class MarkSeen:
    """Says as `seen` whether the model was trained on the scan, with its label or without, or chosen on it.

    Whoever asks for the validation section knows that the model was chosen on it, so there that does not count.
    """

    def __init__(self, *, model: Model, datalist: DataList, section: str) -> None:
        self.record = model.record
        self.domains = {"source", "target", *(entry.domain for _, entry in datalist.entries())}
        self.expected = "validation" if section == "validation" else None

    def __call__(self, item: Item) -> Item:
        section = section_that_held(self.record, item["image"], item["label"], self.domains)
        return item | {"seen": section not in (None, self.expected)}


class ScoredClasses:
    """The classes that a data list and a model share by name. As a step, it renumbers prediction and labels to them.

    Any other class of either counts as background. So do an entry's `ungraded_classes`, which get no score there.

    Attributes:
        classes: under the list's names and in its order.
        notes: how they were matched, where that is not plain.
    """

    def __init__(self, *, datalist: DataList, model: Model) -> None:
        self.datalist = datalist
        listed, known = datalist.classes.names, model.classes.names
        matches = enumerate(match_names(listed[1:], known[1:]), start=1)
        shared = {index: match + 1 for index, match in matches if match is not None}
        if not shared:
            raise UserError(
                f"{datalist.path} has the classes {', '.join(listed[1:])}, but the model finds {', '.join(known[1:])}. "
                "Give the list's classes the model's names."
            )
        self._in_list, self._in_model = [0, *shared], [0, *shared.values()]
        self.classes = Classes([listed[i] for i in self._in_list], [datalist.classes.values[i] for i in self._in_list])

        self.notes = [
            f"The list's {listed[index]} is scored against the model's {known[match]}."
            for index, match in shared.items()
            if listed[index].casefold() != known[match].casefold()
        ]
        if unknown := [name for index, name in enumerate(listed) if index not in self._in_list]:
            self.notes.append(f"Not scored, since the model does not know them: {', '.join(unknown)}.")
        if ungraded := [name for index, name in enumerate(known) if index not in self._in_model]:
            self.notes.append(f"Counted as background, since the list does not grade them: {', '.join(ungraded)}.")

    def __call__(self, item: Item) -> Item:
        entry, prediction = item["entry"], item["pred"]
        # As in training, a class that a label holds is graded whatever its entry says.
        stated = self.datalist.graded_classes(entry)
        graded = {
            index: name
            for index, name in self.classes.foreground.items()
            if self._in_list[index] in stated or (item["label"] == self._in_list[index]).any()
        }
        from_list, from_model = ({own[index]: index for index in graded} for own in (self._in_list, self._in_model))
        label, *others = (
            _renumbered(mask, from_list, self.datalist.classes) for mask in (item["label"], *item["other_labels"])
        )
        mask = _renumbered(prediction.mask, from_model, prediction.classes)
        return item | {
            "pred": replace(prediction, mask=mask, classes=self.classes, probabilities=None),
            "label": label,
            "other_labels": others,
            "ungraded_classes": [name for index, name in self.classes.foreground.items() if index not in graded],
        }


def _renumbered(mask: np.ndarray, new_indices: dict[int, int], classes: Classes) -> np.ndarray:
    """Any of the mask's `classes` that has no new index becomes background."""
    if all(new_indices.get(index) == index for index in classes.foreground):
        return mask
    table = np.zeros(IGNORE + 1, np.uint8)
    table[list(new_indices)], table[IGNORE] = list(new_indices.values()), IGNORE
    return table[mask]
