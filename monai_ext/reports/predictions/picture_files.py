"""The files beside the page that hold its pictures.

A page that was opened from a disk may not read files, but it may run scripts. So each file is JSON within one call.
"""

import json
import os
from pathlib import Path
from typing import Any
from urllib.parse import quote

from markupsafe import Markup

from monai_ext.files import write_text

PICTURES_FOLDER = "report_files"
_BEFORE, _AFTER = "receivePictures(", ");\n"


def pictures_path(folder: Path, name: str) -> Path:
    return folder / PICTURES_FOLDER / f"{name}.js"


def address(name: str) -> str:
    """The URL of a file from the page."""
    return f"{PICTURES_FOLDER}/{quote(os.fsencode(name))}.js"


def write_pictures(folder: Path, name: str, pictures: Any) -> None:
    write_text(pictures_path(folder, name), _BEFORE + json.dumps(pictures, separators=(",", ":")) + _AFTER)


def inline_pictures(folder: Path, name: str) -> Markup:
    """A file's JSON, to stand within a script element of the page."""
    text = pictures_path(folder, name).read_text(encoding="utf-8")
    return Markup(text.removeprefix(_BEFORE).removesuffix(_AFTER).replace("<", r"\u003c"))
