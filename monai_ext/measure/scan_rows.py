"""The rows of a user's table about scans, each matched to the scan that it names."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from monai_ext.data.table import IMAGE_NAMES, TABLE_SUFFIXES, letters, read_table
from monai_ext.errors import UserError, raise_all
from monai_ext.io import scan_stem

_IMAGE_NAMES = IMAGE_NAMES | dict.fromkeys(("file", "filename", "filepath", "path"), "image")


@dataclass(frozen=True)
class ScanRow:
    """One row.

    Attributes:
        where: the table and the line, for messages.
        scan: None if the row names none of the scans.
        cells: of the known columns that the table has.
        further: the cells of all other columns, by their headings.
    """

    where: str
    scan: Path | None
    cells: dict[str, str]
    further: dict[str, str]


def read_scan_rows(
    path: Path, names: Mapping[str, str], required: Sequence[str], scans: Sequence[Path]
) -> list[ScanRow]:
    """Read a table with an `image` column, and the columns `required`.

    `image` is a path from the table's folder, or as much of the end of a scan's path as tells it from the others.

    Args:
        names: the column that each further heading stands for, by the heading's `letters`.
        scans: absolute paths.
    """
    if path.suffix.lower() not in TABLE_SUFFIXES:
        raise UserError(f"{path}: is no .csv table. Save a spreadsheet as CSV UTF-8.")
    names = {**_IMAGE_NAMES, **names}
    table = read_table(path, names, example=",".join(["image", *required]))
    known = _known_columns(path, table.header, names)
    if missing := [column for column in required if column not in known]:
        raise UserError(f"{path}: no column is named {' or '.join(missing)}. Its header is {', '.join(table.header)}.")
    further = _further_columns(table.header, list(table.rows.values()), set(known.values()))

    by_ending, every_scan = _by_ending(scans), set(scans)
    rows, problems = [], [f"{path}: {problem}" for problem in table.problems]
    for line, cells in table.rows.items():
        where, image = f"{path}, line {line}", Path(cells[known["image"]].replace("\\", "/"))
        from_table = Path(os.path.realpath(path.parent / image.parent)) / image.name
        candidates = [from_table] if from_table in every_scan else by_ending.get(_comparable(image), [])
        if not candidates and from_table.parent in every_scan and from_table.exists():
            # A file of a scan that is a folder, such as the XML of an export.
            candidates = [from_table.parent]
        if len(candidates) > 1:
            problems.append(f"{where}: {image} fits {len(candidates)} scans. Put its folder before the name.")
        rows.append(
            ScanRow(
                where,
                scan=candidates[0] if candidates else None,
                cells={column: cells[number] for column, number in known.items()},
                further={heading: cells[number] for heading, number in further.items()},
            )
        )
    raise_all(problems)
    return rows


def _known_columns(path: Path, header: Sequence[str], names: Mapping[str, str]) -> dict[str, int]:
    """The number of each known column. Its own name wins over others, so `week` may stand beside `visit`."""
    numbers = defaultdict(list)
    for number, heading in enumerate(header):
        if column := names.get(letters(heading)):
            numbers[column].append(number)
    known = {}
    for column, candidates in numbers.items():
        best = [number for number in candidates if letters(header[number]) == letters(column)] or candidates
        if len(best) > 1:
            both = f"both {header[best[0]]!r} and {header[best[1]]!r} may give the {column}"
            raise UserError(f"{path}: {both}. Name the right one {column}, and the other otherwise.")
        known[column] = best[0]
    return known


def _further_columns(header: Sequence[str], rows: Sequence[Sequence[str]], known: set[int]) -> dict[str, int]:
    """The number of each other column, by a heading of its own. One with neither heading nor cells is no column."""
    further: dict[str, int] = {}
    for number, heading in enumerate(header):
        if number in known or not (heading or any(cells[number] for cells in rows)):
            continue
        if not heading or heading in further:
            heading = f"{heading or 'column'}_{number + 1}"
        further[heading] = number
    return further


def _by_ending(scans: Sequence[Path]) -> dict[str, list[Path]]:
    """The scans that each end of a path, with or without the format's suffix, can mean."""
    by_ending = defaultdict(list)
    for scan in scans:
        for last in {scan.name, scan_stem(scan)}:
            for start in range(len(scan.parts)):
                by_ending[_comparable(Path(*scan.parts[start:-1], last))].append(scan)
    return by_ending


def _comparable(path: Path) -> str:
    # macOS stores accents in file names apart from their letters.
    return unicodedata.normalize("NFC", path.as_posix()).casefold()
