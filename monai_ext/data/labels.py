"""Which label value means which class."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

from monai_ext.classes import IGNORE, Classes
from monai_ext.errors import UserError

MAX_VALUE = 65535
MAX_UNNAMED = 16
"""More values than this are not taken for classes unless a list names them."""
EXAMPLE = '{"0": "background", "1": "IRF", "255": "ignore"}'


def parse_labels(labels: Any) -> tuple[Classes, tuple[int, ...]]:
    """The classes and the ignored values, from {value: name} as in the Decathlon or {name: value} as in nnU-Net."""
    if not isinstance(labels, dict):
        raise UserError(f"labels must map values to names, as in {EXAMPLE}.")
    names: dict[int, str] = {}
    for key, item in labels.items():
        value, name = (item, key) if isinstance(item, int) else (key, item)
        if not (re.fullmatch(r"\d{1,5}", str(value)) and int(value) <= MAX_VALUE):
            raise UserError(f"labels: {key!r}: {item!r} needs one value from 0 to {MAX_VALUE}, as in {EXAMPLE}.")
        if not (isinstance(name, str) and name.strip() and name.strip().isprintable()):
            raise UserError(f"labels: the value {value} needs a name of plain text, not {name!r}, as in {EXAMPLE}.")
        if int(value) in names:
            raise UserError(f"labels: the value {value} has two names. Keep one.")
        names[int(value)] = name.strip()

    ignore = tuple(sorted(value for value, name in names.items() if name.casefold() == "ignore"))
    background = next((value for value, name in names.items() if name.casefold() == "background"), 0)
    if background in ignore:
        raise UserError("labels: 0 is ignored, so another value must be named background.")
    names.setdefault(background, "background")
    values = [background, *sorted(names.keys() - {background, *ignore})]
    if not 1 < len(values) <= IGNORE:
        raise UserError(f"labels must name from 1 to {IGNORE - 1} classes beside the background, as in {EXAMPLE}.")
    name, count = Counter(names[value] for value in values).most_common(1)[0]
    if count > 1:
        raise UserError(f"labels: {count} values are named {name!r}. Give each class its own name.")
    return Classes([names[value] for value in values], values), ignore


def labels_from_names(names: Sequence[str]) -> dict[str, str]:
    """`labels` from names as they are typed: IRF, SRF count from 1, and 255=ignore states its value."""
    labels = {}
    value = 0
    for item in filter(str.strip, names):
        if stated := re.fullmatch(r"\s*(\d{1,9})\s*[=:](.*)", item):
            value, name = int(stated[1]), stated[2].strip()
        elif (name := item.strip()).casefold() == "ignore" or "=" in name:
            raise UserError(f"classes: write {name!r} as VALUE=NAME, such as 255=ignore.")
        else:
            value = 0 if name.casefold() == "background" else value + 1
        if str(value) in labels:
            raise UserError(f"classes: the value {value} has two names. Write each class as VALUE=NAME.")
        labels[str(value)] = name
    return labels


def labels_from_values(found: Collection[int]) -> dict[str, str]:
    """`labels` for a list that states none, from the values in its masks."""
    values = sorted(set(found) - {0})
    fix = "State the classes, such as 1=IRF,255=ignore (in JSON, under labels)."
    if not values:
        raise UserError(f"no classes are stated, and no mask shows any. {fix}")
    if len(values) > MAX_UNNAMED:
        raise UserError(f"the masks hold {len(values)} values, like scans or JPEG files. Save masks losslessly. {fix}")
    if values[0] == 1 and values[-1] == IGNORE:
        raise UserError(f"the masks hold both 1 and 255, so 255 may be a class or mark what nobody graded. {fix}")
    return {str(value): "foreground" if len(values) == 1 else f"class_{value}" for value in values}
