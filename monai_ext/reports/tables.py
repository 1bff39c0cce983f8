"""CSV tables that are safe to open in a spreadsheet."""

import csv
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from pathlib import Path
from typing import Any

from monai_ext.files import atomic_path

_SIGNED_NUMBER = re.compile(r"[+-]\d*[.,]?\d+")


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    """Write the `columns` of `rows`, atomically. None, NaN and missing keys give empty cells.

    Text that a spreadsheet would run as a formula gets a leading apostrophe; numbers keep their sign.
    """
    with (
        atomic_path(path) as scratch,
        scratch.open("w", encoding="utf-8", errors="backslashreplace", newline="") as table,
    ):
        writer = csv.writer(table)
        writer.writerow(map(_cell, columns))
        writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)


def _cell(value: Any) -> str:
    if value is None:
        return ""
    text = str(value)
    if isinstance(value, Real):
        return "" if math.isnan(value) else text
    if _SIGNED_NUMBER.fullmatch(text):
        return text
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
