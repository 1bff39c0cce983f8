"""Reading a user's CSV table as spreadsheets save it: with any separator, titles, empty rows and repeated headers."""

import csv
import io
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from monai_ext.errors import UserError

TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
MAX_MEGABYTES = 64
SEPARATORS = ",;\t|"
TITLE_ROWS = 50
"""The header is sought in this many rows."""

IMAGE_NAMES = dict.fromkeys(("image", "images", "scan", "imagepath"), "image")
SUBJECT_NAMES = dict.fromkeys(("subject", "subjectid", "patient", "patientid"), "subject")
_NO_VALUE = ("", "-", "na", "n/a", "#n/a", "nan", "none", "null")


@dataclass(frozen=True)
class Table:
    """A table with a scan to a row.

    Attributes:
        header: as the user wrote it.
        rows: by line number, each with as many cells as the header.
        problems: of the rows that could not be read, without the file's name.
    """

    header: list[str]
    rows: dict[int, list[str]]
    problems: list[str]


def read_table(path: Path, names: Mapping[str, str], example: str) -> Table:
    """Read the table whose header names an image column.

    Args:
        names: the column that each heading stands for, by the heading's `letters`.
        example: a header, for the message if there is none.
    """
    text = read_text(path)
    separator, header_line, header = _find_header(text, path, names, example)
    rows, problems = {}, []
    for line, cells in _rows(text, separator, path):
        if line <= header_line or not any(cells) or cells == header or _is_comment(cells, header):
            continue
        if swallowed := _swallowed_rows(cells, separator, len(header)):
            problems.append(f"line {line - swallowed}: a quote is not closed, and hides the rows below. Remove it.")
        elif any(cells[len(header) :]):
            problems.append(
                f"line {line}: more cells than the header has. Put a cell that holds {separator} in quotes."
            )
        else:
            rows[line] = (cells + [""] * len(header))[: len(header)]
    return Table(header, rows, problems)


def read_text(path: Path) -> str:
    """The text of a user's table or list."""
    try:
        if path.stat().st_size > MAX_MEGABYTES * 2**20:
            raise UserError(f"{path}: a list may have {MAX_MEGABYTES} MB at most. Check that this is the right file.")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise UserError(f"{path}: is not UTF-8 text. Save it as UTF-8 (in Excel: CSV UTF-8).") from error
    except OSError as error:
        raise UserError(f"{path}: cannot be read ({error.strerror}). Check the path and its permissions.") from error


def letters(text: str) -> str:
    """What headings are compared by: letters and digits alone, in lower case."""
    return re.sub(r"[\W_]", "", text.casefold())


def has_value(cell: str) -> bool:
    """False for an empty cell, and for what programs write in place of one."""
    return cell.casefold() not in _NO_VALUE


def _rows(text: str, separator: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            yield reader.line_num, [cell.strip() for cell in cells]
    except csv.Error as error:
        raise UserError(f"{path}: line {reader.line_num}: {error}. Look for a quote that is not closed.") from error


def _find_header(text: str, path: Path, names: Mapping[str, str], example: str) -> tuple[str, int, list[str]]:
    """The separator, line and cells of the row that names the most columns, one of them the image."""
    candidates = []
    for separator in SEPARATORS:
        for line, cells in islice(_rows(text, separator, path), TITLE_ROWS):
            known = {names.get(letters(cell)) for cell in cells} - {None}
            if "image" in known:
                candidates.append((len(known), len(cells), separator, line, cells))
    if not candidates:
        raise UserError(f"{path}: no column is named image. Start the table with a header such as {example}.")
    return max(candidates, key=lambda candidate: candidate[:2])[2:]


def _swallowed_rows(cells: list[str], separator: str, width: int) -> int:
    """How many further lines the cells run over, if one of them is as wide as a row; a mere line break is not."""
    further = [line for cell in cells for line in cell.split("\n")[1:]]
    return len(further) if any(line.count(separator) >= width - 1 for line in further) else 0


def _is_comment(cells: list[str], header: list[str]) -> bool:
    return cells[0].startswith("#") and len(header) > 1 and not any(cells[1:])
