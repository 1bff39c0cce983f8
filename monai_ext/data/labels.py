"""Which label value means which class."""

import re
from collections.abc import Collection, Sequence
from itertools import count
from typing import Any, NamedTuple

from monai_ext.classes import IGNORE, Classes
from monai_ext.errors import UserError

MAX_VALUE = 65535
MAX_UNNAMED = 16
"""More values than this are not taken for classes unless a list names them."""
_COLOUR = "#[0-9a-fA-F]{6}"
EXAMPLE = '{"0": "background", "1": "IRF", "255": "ignore"}'


Aliases = tuple[tuple[int | str, str], ...]
"""Further label values, and colours such as "#fa3253", each with the name of its class or "ignore"."""


class Labels(NamedTuple):
    """The fields of a `DataList` that have these names."""

    classes: Classes
    ignore: tuple[int, ...] = ()
    aliases: Aliases = ()


def parse_labels(labels: Any) -> Labels:
    """From {value: name} as in the Decathlon, or {name: value} as in nnU-Net. A colour may stand for a value.

    Values with one name are one class, which takes the lowest of them; a class of colours alone takes a free one.
    """
    if not isinstance(labels, dict):
        raise UserError(f"labels must map values to names, as in {EXAMPLE}.")
    names, colours = _names_by_key(labels)
    ignore = tuple(sorted(value for value, name in names.items() if name.casefold() == "ignore"))
    background = min((value for value, name in names.items() if name.casefold() == "background"), default=0)
    if background in ignore:
        raise UserError("labels: 0 is ignored, so another value must be named background.")
    names.setdefault(background, "background")

    value_of: dict[str, int] = {}
    aliases: list[tuple[int | str, str]] = []
    for value in [background, *sorted(names.keys() - {background, *ignore})]:
        if value_of.setdefault(names[value], value) != value:
            aliases.append((value, names[value]))
    for colour, name in colours.items():
        if name not in value_of and name.casefold() not in ("ignore", "background"):
            value_of[name] = next(free for free in count(1) if free not in (*names, *value_of.values()))
        aliases.append((colour, name))
    if not 1 < len(value_of) <= IGNORE:
        raise UserError(f"labels must name from 1 to {IGNORE - 1} classes beside the background, as in {EXAMPLE}.")
    ordered = sorted(value_of, key=lambda name: (value_of[name] != background, value_of[name]))
    return Labels(Classes(ordered, [value_of[name] for name in ordered]), ignore, tuple(aliases))


def _names_by_key(labels: dict[Any, Any]) -> tuple[dict[int, str], dict[str, str]]:
    """The name of each value, and of each colour."""
    names: dict[int, str] = {}
    colours: dict[str, str] = {}
    for key, item in labels.items():
        value, name = (item, key) if isinstance(item, int) else (key, item)
        is_colour = re.fullmatch(_COLOUR, str(value))
        if not is_colour and not (re.fullmatch(r"\d{1,5}", str(value)) and int(value) <= MAX_VALUE):
            raise UserError(f"labels: {key!r}: {item!r} needs one value from 0 to {MAX_VALUE}, as in {EXAMPLE}.")
        if not (isinstance(name, str) and name.strip() and name.strip().isprintable()):
            raise UserError(f"labels: the value {value} needs a name of plain text, not {name!r}, as in {EXAMPLE}.")
        if str(value).lower() in colours or (not is_colour and int(value) in names):
            raise UserError(f"labels: the value {value} has two names. Keep one.")
        if is_colour:
            colours[str(value).lower()] = name.strip()
        else:
            names[int(value)] = name.strip()
    return names, colours


def labels_from_names(names: Sequence[str]) -> dict[str, str]:
    """`labels` from names as they are typed: IRF, SRF count from 1; 255=ignore and #fa3253=IRF state their value."""
    labels = {}
    value = 0
    for item in filter(str.strip, names):
        if coloured := re.fullmatch(rf"\s*({_COLOUR})\s*[=:](.*)", item):
            key, name = coloured[1].lower(), coloured[2].strip()
        else:
            if stated := re.fullmatch(r"\s*(\d{1,9})\s*[=:](.*)", item):
                value, name = int(stated[1]), stated[2].strip()
            elif (name := item.strip()).casefold() == "ignore" or "=" in name:
                raise UserError(f"classes: write {name!r} as VALUE=NAME, such as 255=ignore or #fa3253=IRF.")
            else:
                value = 0 if name.casefold() == "background" else value + 1
            key = str(value)
        if key in labels:
            raise UserError(f"classes: the value {key} has two names. Write each class as VALUE=NAME.")
        labels[key] = name
    return labels


def labels_from_values(found: Collection[int]) -> dict[str, str]:
    """`labels` for a list that states none, from the values in its masks."""
    values = sorted(set(found) - {0})
    fix = "State the classes, such as 1=IRF,255=ignore (in JSON, under labels)."
    if not values:
        raise UserError(f"no classes are stated, and no mask shows any. {fix}")
    if len(values) > MAX_UNNAMED:
        raise UserError(f"the masks hold {len(values)} values, like scans, or masks that were once JPEG files. {fix}")
    if values[0] == 1 and values[-1] == IGNORE:
        raise UserError(f"the masks hold both 1 and 255, so 255 may be a class or mark what nobody graded. {fix}")
    return {str(value): "foreground" if len(values) == 1 else f"class_{value}" for value in values}
