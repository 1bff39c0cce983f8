"""Which label value a name or a colour in a mask file stands for."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from monai_ext.io.bad_files import BadFile, decoding

Colour = tuple[int, int, int]
CVAT_FILE = "labelmap.txt"
# CVAT puts it above its folder of masks, which may have subfolders.
_CVAT_LEVELS = 3
_SPELLED_OUT = {
    "intraretinalfluid": "irf",
    "subretinalfluid": "srf",
    "pigmentepithelialdetachment": "ped",
    "pigmentepitheliumdetachment": "ped",
    "subretinalhyperreflectivematerial": "shrm",
}


@dataclass(frozen=True)
class Legend:
    """What a data list says about its masks. An empty one leaves each file to speak for itself.

    Attributes:
        names: the label value of each class and of "ignore". The background comes first.
        colours: the label value of each colour that the list names.
        values: every label value that the list names.
    """

    names: Mapping[str, int] = field(default_factory=dict)
    colours: Mapping[Colour, int] = field(default_factory=dict)
    values: tuple[int, ...] = ()

    @property
    def background(self) -> int:
        return next(iter(self.names.values()), 0)

    @property
    def classes(self) -> list[str]:
        return [name for name in list(self.names)[1:] if name != "ignore"]

    @property
    def only_class(self) -> int | None:
        """The label value of the class, if there is just one."""
        return self.names[self.classes[0]] if len(self.classes) == 1 else None

    def value_of(self, name: str) -> int | None:
        """Letter case, blanks and spelling out the usual abbreviations make no difference."""
        if name.casefold() == "background":
            return self.background
        if name in self.names:
            return self.names[name]
        return next((value for known, value in self.names.items() if plain(known) == plain(name)), None)

    def unknown(self, name: str) -> BadFile:
        return BadFile(
            f"its {name!r} is none of the classes {', '.join(self.classes)}. "
            "Rename it in the annotation tool, or add it to the classes."
        )


def plain(name: str) -> str:
    letters = re.sub(r"[\W_]", "", name.casefold())
    return _SPELLED_OUT.get(letters, letters)


def parse_colour(text: str) -> Colour:
    """From `#fa3253`."""
    red, green, blue = bytes.fromhex(text.removeprefix("#"))
    return red, green, blue


def format_colour(colour: Colour) -> str:
    return "#" + bytes(colour).hex()


def cvat_file(mask: Path) -> Path | None:
    """The `labelmap.txt` that describes a mask, or a folder of masks."""
    folders = (mask, *mask.absolute().parents)[: _CVAT_LEVELS + 1]
    return next((folder / CVAT_FILE for folder in folders if (folder / CVAT_FILE).is_file()), None)


def cvat_colours(mask: Path) -> dict[Colour, str]:
    """The name of each colour, from lines such as `IRF:250,50,83::`."""
    if (file := cvat_file(mask)) is None:
        return {}
    with decoding():
        text = file.read_text(encoding="utf-8-sig")
    lines = re.findall(r"^([^#:\n][^:\n]*):\s*(\d{1,3})\s*,\s*(\d{1,3})\s*,\s*(\d{1,3})", text, re.MULTILINE)
    return {(int(red), int(green), int(blue)): name.strip() for name, red, green, blue in lines}
