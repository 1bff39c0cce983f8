"""What the user says about the eye in each scan: `--fovea` and `--laterality`, as a value or as a table."""

import logging
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from monai_ext.data.table import TABLE_SUFFIXES, has_value
from monai_ext.errors import UserError
from monai_ext.measure.scan_rows import read_scan_rows
from monai_ext.volume import Laterality, Side

logger = logging.getLogger(__name__)

SIDE_NAMES = {**dict.fromkeys(("laterality", "eye", "side"), "laterality"), "firstbscan": "first_bscan"}
_FOVEA_NAMES = {"foveaascan": "fovea_ascan", "foveabscan": "fovea_bscan"}
_EYES = {**dict.fromkeys(("od", "r", "re", "right"), "OD"), **dict.fromkeys(("os", "l", "le", "left"), "OS")}
_ORDERS = ("superior", "inferior")


@dataclass(frozen=True)
class Eye:
    """None stands for what the user has not stated.

    Attributes:
        fovea: (A-scan, B-scan), counted from 0 as the report shows them; it may lie between two.
        laterality: for files that do not state it.
        first_bscan: the side of the retina on which B-scan 0 lies, likewise.
    """

    fovea: tuple[float, float] | None = None
    laterality: Laterality | None = None
    first_bscan: Side | None = None


def find_eyes(
    scans: Sequence[Path], fovea: str | None, laterality: str | None, known: Mapping[Path, Eye] | None = None
) -> dict[Path, Eye]:
    """The eye in each of `scans`, which are absolute paths.

    Args:
        fovea: `ASCAN,BSCAN` for a single scan, or a CSV table with `image`, `fovea_ascan` and `fovea_bscan`.
        laterality: `OD` or `OS`, optionally followed by `,superior` or `,inferior` for the side of the first B-scan,
            or a CSV table with `image`, `laterality` and optionally `first_bscan`.
        known: the eyes that a table of visits states, which the options may add to but not contradict.
    """
    eyes = {scan: (known or {}).get(scan, Eye()) for scan in scans}
    for option, text, columns, parse in (
        ("--fovea", fovea, ("fovea_ascan", "fovea_bscan"), _parse_fovea),
        ("--laterality", laterality, ("laterality", "first_bscan"), parse_sides),
    ):
        if text is None:
            continue
        # MONAI's command line reads 250,60 as a tuple.
        text = ",".join(map(str, text)) if isinstance(text, tuple | list) else str(text)
        if text.lower().endswith(TABLE_SUFFIXES):
            stated = {scan: parse(cells, where) for scan, cells, where in _match_rows(Path(text), columns, scans)}
        else:
            stated = dict.fromkeys(scans, parse(re.findall(r"[^\s,;()\[\]]+", text), f"{option} {text}"))
            if option == "--fovea" and len(scans) > 1:
                raise UserError(
                    f"--fovea {text}: one position cannot serve {len(scans)} scans. "
                    "Give a CSV table with the columns image, fovea_ascan and fovea_bscan."
                )
        for scan, fields in stated.items():
            for field, value in fields.items():
                if getattr(eyes[scan], field) not in (None, value):
                    raise UserError(f"{scan}: {option} gives another {field} than the visits do. Correct one of them.")
            eyes[scan] = replace(eyes[scan], **fields)
    return eyes


def _parse_fovea(cells: Sequence[str], where: str) -> dict[str, Any]:
    try:
        ascan, bscan = (float(cell.replace(",", ".")) for cell in cells)
    except ValueError:
        ascan = bscan = math.nan
    if not (0 <= ascan < math.inf and 0 <= bscan < math.inf):
        raise UserError(f"{where}: a fovea is an A-scan and a B-scan, counted from 0, such as 256,24.")
    return {"fovea": (ascan, bscan)}


def parse_sides(cells: Sequence[str], where: str) -> dict[str, Any]:
    """The `laterality` and the `first_bscan` of an `Eye`, as far as the cells give them."""
    words = [cell.lower().replace(".", "").removesuffix(" eye") for cell in cells if has_value(cell)]
    sides = [_EYES[word] for word in words if word in _EYES]
    orders = [word for word in words if word in _ORDERS]
    if not words or len(sides) > 1 or len(orders) > 1 or len(sides) + len(orders) < len(words):
        raise UserError(
            f"{where}: give OD (right eye) or OS (left eye), and superior or inferior for the side of the first "
            "B-scan if you know it, such as OD,inferior."
        )
    return {field: found[0] for field, found in (("laterality", sides), ("first_bscan", orders)) if found}


def _match_rows(table: Path, columns: Sequence[str], scans: Sequence[Path]) -> list[tuple[Path, list[str], str]]:
    """For each scan with a row: the scan, its cells in `columns`, and the row's place for messages."""
    matched: dict[Path, tuple[Path, list[str], str]] = {}
    for row in read_scan_rows(table, SIDE_NAMES | _FOVEA_NAMES, columns[:1], scans):
        cells = [row.cells.get(column, "") for column in columns]
        if row.scan is None or not any(map(has_value, cells)):
            continue
        if matched.setdefault(row.scan, (row.scan, cells, row.where))[1] != cells:
            raise UserError(
                f"{row.where}: {row.cells['image']} has an earlier row with other values. Keep one of them."
            )
    if not matched:
        raise UserError(f"{table}: no row gives {columns[0]} for any of the scans. Put their file names under image.")
    if missing := [scan for scan in scans if scan not in matched]:
        logger.warning("%s gives no %s for %d of the scans, such as %s.", table, columns[0], len(missing), missing[0])
    return list(matched.values())
