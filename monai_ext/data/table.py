"""A data list as a CSV table, a scan to a row."""

import csv
import difflib
import io
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from monai_ext.data.document import Document, Row, suggest
from monai_ext.data.entries import SECTIONS
from monai_ext.data.labels import labels_from_names
from monai_ext.errors import UserError

SEPARATORS = ",;\t|"
TITLE_ROWS = 50
"""The header is sought in this many rows."""

# By their letters alone, in lower case.
COLUMNS = {
    **dict.fromkeys(("image", "images", "scan", "imagepath"), "image"),
    **dict.fromkeys(("label", "labels", "mask", "masks", "labelpath", "maskpath"), "label"),
    **dict.fromkeys(("otherlabels", "otherlabel"), "other_labels"),
    **dict.fromkeys(("section", "split", "set", "subset", "partition"), "section"),
    **dict.fromkeys(("subject", "subjectid", "patient", "patientid"), "subject"),
    **dict.fromkeys(("domain", "device", "vendor"), "domain"),
    **dict.fromkeys(("spacing", "spacingmm"), "spacing"),
    "classes": "classes",
}
# Likely to be these columns, but too uncertain to be taken for them.
HINTS = {
    **dict.fromkeys(("segmentation", "seg", "gt", "groundtruth", "annotation", "reference"), "label"),
    **dict.fromkeys(("participant", "participantid", "person", "personid", "patid", "pid", "mrn"), "subject"),
    **dict.fromkeys(("scanner", "manufacturer"), "domain"),
}
SECTION_NAMES = {
    **{section.replace("_", ""): section for section in SECTIONS},
    "train": "training",
    "val": "validation",
    "valid": "validation",
    "unlabelled": "unlabeled",
    "testing": "test",
}
NO_VALUE = ("-", "na", "n/a", "#n/a", "nan", "none", "null")


def read_table(text: str, path: Path) -> tuple[Document, list[str]]:
    """The table as a Decathlon document, and the problems of its rows and columns."""
    separator, header_line, header = _find_header(text, path)
    body = [
        (line, cells)
        for line, cells in _rows(text, separator, path)
        if line > header_line and any(cells) and cells != header and not _is_comment(cells, header)
    ]
    columns, problems = _match_columns(header, [cells for _, cells in body])
    document: Document = {}
    classes = set()
    for line, cells in body:
        if swallowed := _swallowed_rows(cells, separator, len(header)):
            problems.append(f"line {line - swallowed}: a quote is not closed, and hides the rows below. Remove it.")
            continue
        if any(cells[len(header) :]):
            problems.append(
                f"line {line}: more cells than the header has. Put a cell that holds {separator} in quotes."
            )
            continue
        row = Row(line)
        for column, cell in zip(columns, cells, strict=False):
            # NA may be a patient's initials, and taking it for a name errs on the safe side.
            if column and cell and (column == "subject" or cell.casefold() not in NO_VALUE):
                row[column] = cell
        if "classes" in row:
            classes.add(tuple(re.split(r"\s*[,;|]\s*", row.pop("classes"))))
        if not row:
            continue
        if "other_labels" in row:
            row["other_labels"] = [label for label in re.split(r"\s*[;|]\s*", row["other_labels"]) if label]
        if "spacing" in row:
            row["spacing"] = _numbers(row["spacing"])
        # An empty cell gets no default: below a merged cell, it would move test scans into training.
        stated = row.pop("section", "") if "section" in columns else "training" if "label" in row else "unlabeled"
        if section := SECTION_NAMES.get(_letters(stated)):
            document.setdefault(section, []).append(row)
        else:
            problems.append(
                f"line {line}: the section is {repr(stated) if stated else 'empty'}. {suggest(stated, SECTIONS)}"
            )

    if len(classes) > 1:
        problems.append("the classes column differs between rows. Fill in one row, or all alike.")
    if classes:
        try:
            document["labels"] = labels_from_names(max(classes))
        except UserError as error:
            problems.append(str(error))
    return document, [f"{path}: {problem}" for problem in problems]


def _rows(text: str, separator: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            yield reader.line_num, [cell.strip() for cell in cells]
    except csv.Error as error:
        raise UserError(f"{path}: line {reader.line_num}: {error}. Look for a quote that is not closed.") from error


def _find_header(text: str, path: Path) -> tuple[str, int, list[str]]:
    """The separator, line and cells of the row that names the most columns, one of them the image."""
    candidates = []
    for separator in SEPARATORS:
        for line, cells in islice(_rows(text, separator, path), TITLE_ROWS):
            known = {COLUMNS.get(_letters(cell)) for cell in cells} - {None}
            if "image" in known:
                candidates.append((len(known), len(cells), separator, line, cells))
    if not candidates:
        raise UserError(f"{path}: no column is named image. Start the table with a row such as image,label,subject.")
    return max(candidates, key=lambda candidate: candidate[:2])[2:]


def _swallowed_rows(cells: list[str], separator: str, width: int) -> int:
    """How many further lines the cells run over, if one of them is as wide as a row; a mere line break is not."""
    further = [line for cell in cells for line in cell.split("\n")[1:]]
    return len(further) * any(line.count(separator) >= width - 1 for line in further)


def _is_comment(cells: list[str], header: list[str]) -> bool:
    return cells[0].startswith("#") and len(header) > 1 and not any(cells[1:])


def _match_columns(header: list[str], body: list[list[str]]) -> tuple[list[str | None], list[str]]:
    """Further columns are the user's own, unless one resembles a column that the table lacks."""
    columns = [COLUMNS.get(_letters(cell)) for cell in header]
    lacking = [name for name, column in COLUMNS.items() if column not in columns]
    problems = []
    for number, (cell, column) in enumerate(zip(header, columns, strict=True)):
        if column is None:
            letters = _letters(cell)
            close = difflib.get_close_matches(letters, lacking, cutoff=0.8)
            close += [name for name in lacking if len(name) > 3 and name in letters]
            close += [name for name in lacking if name == HINTS.get(letters)]
            values = {_letters(cells[number]) for cells in body if number < len(cells)} - {""}
            if "section" in lacking and values and values <= SECTION_NAMES.keys():
                close = ["section"]
            if close:
                problems.append(
                    f"unknown column {cell!r}. If it is the {COLUMNS[close[0]]}, name it so; if not, remove it."
                )
        elif column in columns[:number]:
            problems.append(f"both {header[columns.index(column)]!r} and {cell!r} give the {column}. Keep one column.")
    return columns, problems


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text.casefold())


def _numbers(cell: str) -> list[float] | str:
    """`0.0117, 0.002` and `0,0117 x 0,002 mm` alike. What is not numbers stays text, for the message."""
    bare = cell.casefold().replace("mm", "").strip("[]() ")
    bare = bare.replace(",", " ") if "." in bare else re.sub(r",(?=\d)", ".", bare)
    try:
        return [float(number) for number in re.split(r"[\s,;|x\N{MULTIPLICATION SIGN}]+", bare.strip())]
    except ValueError:
        return cell
