"""A data list in memory: which scans there are, and what each is for."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from monai_ext.classes import Classes, match_names
from monai_ext.data.labels import Aliases
from monai_ext.files import write_text
from monai_ext.io import UNGRADED, Legend
from monai_ext.io.legend import parse_colour

SECTIONS = ("training", "validation", "unlabeled", "test", "target_training")
HELD_OUT = ("validation", "test")
"""The sections that share no scan and no subject with any other."""


@dataclass(frozen=True)
class Entry:
    """One scan. Paths are absolute.

    Attributes:
        image: a file, or a folder of B-scans.
        label: the reference mask.
        other_labels: masks by further graders.
        subject: the unit of splitting, usually the patient.
        domain: usually the device.
        spacing: a `GivenSpacing`; unless it says otherwise, it fills in what the file does not state.
        orientation: "upright" or "upside_down", how the file stores the retina, if that is not left to the picture.
        graded: the names of the classes that its masks mark, if not all. Others may lie in their background.
    """

    image: Path
    label: Path | None = None
    other_labels: tuple[Path, ...] = ()
    subject: str = ""
    domain: str = "source"
    spacing: tuple[float | str, ...] | None = None
    graded: tuple[str, ...] = ()
    orientation: str | None = None


@dataclass(frozen=True)
class DataList:
    """The scans of an experiment. Two lists with the same content are equal wherever they are stored.

    Attributes:
        path: the file or folder that it was read from, for messages.
        classes: background first, then by label value.
        ignore: the label values that mark what nobody graded.
        aliases: further values, and colours, that stand for a class.
        test: its entries may lack a label, as they do in the Decathlon.
        target_training: labelled target scans, which only the upper bound of a study reads.
    """

    path: Path = field(compare=False)
    classes: Classes
    ignore: tuple[int, ...] = ()
    training: tuple[Entry, ...] = ()
    validation: tuple[Entry, ...] = ()
    unlabeled: tuple[Entry, ...] = ()
    test: tuple[Entry, ...] = ()
    target_training: tuple[Entry, ...] = ()
    aliases: Aliases = ()

    @property
    def legend(self) -> Legend:
        """What `read_label` needs to turn the names and colours in a mask file into this list's label values."""
        names = dict(zip(self.classes.names, self.classes.values, strict=True)) | {"ignore": UNGRADED}
        named = Legend(names)
        colours = {parse_colour(key): named.value_of(name) or 0 for key, name in self.aliases if isinstance(key, str)}
        further = (key for key, _ in self.aliases if isinstance(key, int))
        return Legend(names, colours, (*self.classes.values, *self.ignore, *further))

    def entries(self) -> Iterator[tuple[str, Entry]]:
        """Every entry with the name of its section."""
        return ((section, entry) for section in SECTIONS for entry in getattr(self, section))

    def graded_classes(self, entry: Entry) -> list[int]:
        """The indices of the foreground classes that an entry's masks mark."""
        if not entry.graded:
            return list(self.classes.foreground)
        return sorted(index for index in match_names(entry.graded, self.classes.names) if index)

    def save(self, path: str | Path) -> None:
        """Write Decathlon JSON. Paths below the file's folder are relative, so that the folder can be moved."""
        folder = Path(path).parent.resolve()
        labels = dict(zip(self.classes.values, self.classes.names, strict=True)) | dict.fromkeys(self.ignore, "ignore")
        document: dict[str, Any] = {"labels": {**labels, **dict(self.aliases)}}
        for section, entry in self.entries():
            document.setdefault(section, []).append(_as_json(entry, folder))
        write_text(Path(path), json.dumps(document, indent=1, ensure_ascii=False) + "\n")


def _as_json(entry: Entry, folder: Path) -> dict[str, Any]:
    def text(path: Path) -> str:
        return (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()

    fields = {
        "image": text(entry.image),
        "label": entry.label and text(entry.label),
        "other_labels": [text(label) for label in entry.other_labels],
        "subject": entry.subject,
        "domain": entry.domain,
        "spacing": entry.spacing,
        "orientation": entry.orientation,
        "graded": entry.graded,
    }
    return {key: value for key, value in fields.items() if value}
