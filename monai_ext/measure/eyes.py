"""What the user says about the eye in each scan: `--fovea` and `--laterality`, as a value or as a table."""

import csv
import logging
import math
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from monai_ext.errors import UserError, raise_all
from monai_ext.io import scan_stem
from monai_ext.volume import Laterality, Side

logger = logging.getLogger(__name__)

_SIDES = {"od": "OD", "r": "OD", "right": "OD", "os": "OS", "l": "OS", "left": "OS"}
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


def find_eyes(scans: Sequence[Path], fovea: str | None, laterality: str | None) -> dict[Path, Eye]:
    """The eye in each of `scans`, which are absolute paths.

    Args:
        fovea: `ASCAN,BSCAN` for a single scan, or a CSV table with `image`, `fovea_ascan` and `fovea_bscan`.
        laterality: `OD` or `OS`, optionally followed by `,superior` or `,inferior` for the side of the first B-scan,
            or a CSV table with `image`, `laterality` and optionally `first_bscan`.
    """
    eyes = dict.fromkeys(scans, Eye())
    for option, text, columns, parse in (
        ("--fovea", fovea, ("fovea_ascan", "fovea_bscan"), _parse_fovea),
        ("--laterality", laterality, ("laterality", "first_bscan"), _parse_laterality),
    ):
        if text is None:
            continue
        # MONAI's command line reads 250,60 as a tuple.
        text = ",".join(map(str, text)) if isinstance(text, tuple | list) else str(text)
        if text.lower().endswith((".csv", ".tsv", ".txt")):
            stated = {scan: parse(cells, where) for scan, cells, where in _match_rows(Path(text), columns, scans)}
        else:
            stated = dict.fromkeys(scans, parse(re.findall(r"[^\s,;()\[\]]+", text), f"{option} {text}"))
            if option == "--fovea" and len(scans) > 1:
                raise UserError(
                    f"--fovea {text}: one position cannot serve {len(scans)} scans. "
                    "Give a CSV table with the columns image, fovea_ascan and fovea_bscan."
                )
        eyes.update({scan: replace(eyes[scan], **fields) for scan, fields in stated.items()})
    return eyes


def _parse_fovea(cells: Sequence[str], where: str) -> dict[str, Any]:
    try:
        ascan, bscan = (float(cell.replace(",", ".")) for cell in cells)
    except ValueError:
        ascan = bscan = math.nan
    if not (0 <= ascan < math.inf and 0 <= bscan < math.inf):
        raise UserError(f"{where}: a fovea is an A-scan and a B-scan, counted from 0, such as 256,24.")
    return {"fovea": (ascan, bscan)}


def _parse_laterality(cells: Sequence[str], where: str) -> dict[str, Any]:
    words = [cell.lower() for cell in cells if cell]
    sides = [_SIDES[word] for word in words if word in _SIDES]
    orders = [word for word in words if word in _ORDERS]
    if not words or len(sides) > 1 or len(orders) > 1 or len(sides) + len(orders) < len(words):
        raise UserError(
            f"{where}: give OD (right eye) or OS (left eye), and superior or inferior for the side of the first "
            "B-scan if you know it, such as OD,inferior."
        )
    return {"laterality": next(iter(sides), None), "first_bscan": next(iter(orders), None)}


def _match_rows(table: Path, columns: Sequence[str], scans: Sequence[Path]) -> list[tuple[Path, list[str], str]]:
    """For each scan with a row: the scan, its cells in `columns`, and the row's place for messages.

    `image` is a path from the table's folder, or as much of the end of a scan's path as tells it from the others.
    """
    by_ending = defaultdict(set)
    for scan in scans:
        for last in (scan.name, scan_stem(scan)):
            for start in range(len(scan.parts)):
                by_ending[Path(*scan.parts[start:-1], last).as_posix().casefold()].add(scan)
    known, problems = set(scans), []
    matched: dict[Path, tuple[Path, list[str], str]] = {}
    for line, row in _read_rows(table, required=columns[0]):
        cells, where = [row.get(column, "") for column in columns], f"{table}, line {line}"
        if not any(cells):
            continue
        image = Path(row.get("image", "").replace("\\", "/"))
        beside = Path(os.path.realpath(table.parent / image.parent)) / image.name
        candidates = {beside} if beside in known else by_ending.get(image.as_posix().casefold(), set())
        if len(candidates) > 1:
            problems.append(f"{where}: {image} fits {len(candidates)} scans. Put its folder before the name.")
        elif candidates:
            (scan,) = candidates
            if matched.setdefault(scan, (scan, cells, where))[1] != cells:
                problems.append(f"{where}: {image} has an earlier row with other values. Keep one of them.")
    raise_all(problems)
    if not matched:
        raise UserError(f"{table}: no row gives {columns[0]} for any of the scans. Put their file names under image.")
    if missing := [scan for scan in scans if scan not in matched]:
        logger.warning("%s gives no %s for %d of the scans, such as %s.", table, columns[0], len(missing), missing[0])
    return list(matched.values())


def _read_rows(table: Path, required: str) -> Iterator[tuple[int, dict[str, str]]]:
    """The line number and cells of each row below the header, which is the first row with `image` and `required`."""
    try:
        lines = table.read_text(encoding="utf-8-sig").splitlines()
        for separator in ",;\t":
            rows = enumerate(csv.reader(lines, delimiter=separator, skipinitialspace=True), start=1)
            for _, row in rows:
                header = ["_".join(cell.lower().replace("-", "").split()) for cell in row]
                if {"image", required} <= set(header):
                    yield from ((line, dict(zip(header, map(str.strip, row), strict=False))) for line, row in rows)
                    return
    except OSError as error:
        raise UserError(f"{table}: cannot be read ({error.strerror}). Check the path.") from error
    except (UnicodeError, csv.Error) as error:
        raise UserError(f"{table}: is not a text table in UTF-8. Save it as CSV UTF-8.") from error
    raise UserError(f"{table}: has no header with the columns image and {required}. Add one.")
