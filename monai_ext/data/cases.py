"""Reading the scan and the masks of a data list's entry."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from monai_ext.classes import IGNORE
from monai_ext.data.entries import DataList, Entry
from monai_ext.data.labels import MAX_VALUE
from monai_ext.errors import UserError
from monai_ext.io import UNGRADED, label_names, read_label, read_volume
from monai_ext.io.legend import plain
from monai_ext.volume import Volume

WHITE = 255


def read_scan(entry: Entry) -> Volume:
    """The entry's scan, put right as for a prediction."""
    from monai_ext.anatomy.survey import survey  # it loads PyTorch, which listing scans does not need

    return survey(read_volume(entry.image, entry.spacing), entry.orientation)


def read_case(entry: Entry, datalist: DataList) -> tuple[Volume, np.ndarray | None]:
    """The scan, and its label as `read_classes` gives it, if it has one."""
    volume = read_scan(entry)
    return volume, None if entry.label is None else read_classes(entry.label, volume, datalist)


def read_classes(path: Path, volume: Volume, datalist: DataList) -> np.ndarray:
    """A mask as uint8 class indices (A-scan, depth, B-scan), with `IGNORE` where nobody graded.

    In a list of one class that gives 255 no meaning, a black and white mask holds that class where it is white.
    """
    raw = read_label(path, volume, datalist.legend)
    classes = datalist.classes
    present = _values(raw, path)
    index_of = {value: index for index, value in enumerate(classes.values)}
    index_of |= dict.fromkeys(datalist.ignore, IGNORE)
    index_of |= {value: classes.names.index(name) for value, name in datalist.aliases if isinstance(value, int)}
    if len(classes) == 2 and present <= {0, WHITE}:
        index_of.setdefault(WHITE, 1)
    if unknown := sorted(present - index_of.keys()):
        shown = ", ".join(map(str, unknown[:8])) + (", ..." if len(unknown) > 8 else "")
        known = ", ".join(f"{value} {name}" for value, name in zip(classes.values, classes.names, strict=True))
        raise UserError(
            f"{path}: unknown label value{'s' * (len(unknown) > 1)} {shown}; the data list has {known}. "
            "Correct the mask, or add each value to the list as a class or as 'ignore'."
        )

    # UNGRADED is -1, and so finds the table's spare last place.
    table = np.full(MAX_VALUE + 2, IGNORE, np.uint8)
    table[list(index_of)] = list(index_of.values())
    mask = np.empty_like(raw, np.uint8)
    for raw_plane, plane in zip(_planes(raw), _planes(mask, like=raw), strict=True):
        table.take(raw_plane, out=plane, mode="wrap")
    return mask


def find_names(entries: Iterable[Entry]) -> list[str]:
    """The classes that the entries' masks name by themselves, or none unless every mask does."""
    names: dict[str, str] = {}
    for label in filter(None, (entry.label for entry in entries)):
        try:
            own = label_names(label)
        except UserError:
            own = []
        if not own:
            return []
        for name in own:
            names.setdefault(plain(name), name)
    return [name for word, name in names.items() if word != "ignore"]


def find_values(entries: Iterable[Entry]) -> tuple[set[int], list[str]]:
    """The label values in the entries' masks, and the problems of those that cannot be read."""
    values: set[int] = set()
    problems = []
    for entry in entries:
        try:
            if entry.label:
                values |= _values(read_label(entry.label, read_volume(entry.image, entry.spacing)), entry.label)
        except UserError as error:
            problems.append(str(error))
    return values, problems


def _values(raw: np.ndarray, path: Path) -> set[int]:
    """The values in a mask as `read_label` gives it, without `UNGRADED`."""
    low, high = int(raw.min()), int(raw.max())
    if low < UNGRADED or high > MAX_VALUE:
        raise UserError(f"{path}: has label values from {low} to {high}. Number the classes from 0 to {MAX_VALUE}.")
    seen = np.zeros(MAX_VALUE + 2, bool)
    for plane in _planes(raw):
        seen[plane[plane != 0]] = True
    seen[0] = np.count_nonzero(raw) < raw.size
    return set(np.flatnonzero(seen[:-1]).tolist())


def _planes(array: np.ndarray, like: np.ndarray | None = None) -> np.ndarray:
    """A view with the axes in the memory order of `like`: a loop over it is fast, and its temporaries are small."""
    return array.transpose(np.argsort(np.abs((array if like is None else like).strides), kind="stable")[::-1])
