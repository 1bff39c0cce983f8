"""A data list as a CSV table, a scan to a row."""

import difflib
import re
from pathlib import Path

from monai_ext.data.document import Document, Row, suggest
from monai_ext.data.entries import SECTIONS
from monai_ext.data.labels import labels_from_names
from monai_ext.data.table import IMAGE_NAMES, SUBJECT_NAMES, has_value, letters, read_table
from monai_ext.errors import UserError

# By their letters alone, in lower case.
COLUMNS = {
    **IMAGE_NAMES,
    **dict.fromkeys(("label", "labels", "mask", "masks", "labelpath", "maskpath"), "label"),
    **dict.fromkeys(("otherlabels", "otherlabel"), "other_labels"),
    **dict.fromkeys(("graded", "gradedclasses"), "graded"),
    **dict.fromkeys(("section", "split", "set", "subset", "partition"), "section"),
    **SUBJECT_NAMES,
    **dict.fromkeys(("domain", "device", "vendor"), "domain"),
    **dict.fromkeys(("spacing", "spacingmm"), "spacing"),
    "orientation": "orientation",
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


def read_list_table(path: Path) -> tuple[Document, list[str]]:
    """The table as a Decathlon document, and the problems of its rows and columns."""
    table = read_table(path, COLUMNS, example="image,label,subject")
    columns, problems = _match_columns(table.header, list(table.rows.values()))
    problems += table.problems
    document: Document = {}
    classes = set()
    for line, cells in table.rows.items():
        row = Row(line)
        for column, cell in zip(columns, cells, strict=False):
            # NA may be a patient's initials, and taking it for a name errs on the safe side.
            if column and cell and (column == "subject" or has_value(cell)):
                row[column] = cell
        if "classes" in row:
            classes.add(tuple(re.split(r"\s*[,;|]\s*", row.pop("classes"))))
        if not row:
            continue
        if "other_labels" in row:
            row["other_labels"] = [label for label in re.split(r"\s*[;|]\s*", row["other_labels"]) if label]
        # An empty cell gets no default: below a merged cell, it would move test scans into training.
        stated = row.pop("section", "") if "section" in columns else "training" if "label" in row else "unlabeled"
        if section := SECTION_NAMES.get(letters(stated)):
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


def _match_columns(header: list[str], body: list[list[str]]) -> tuple[list[str | None], list[str]]:
    """Further columns are the user's own, unless one resembles a column that the table lacks."""
    columns = [COLUMNS.get(letters(cell)) for cell in header]
    lacking = [name for name, column in COLUMNS.items() if column not in columns]
    problems = []
    for number, (cell, column) in enumerate(zip(header, columns, strict=True)):
        if column is None:
            word = letters(cell)
            close = difflib.get_close_matches(word, lacking, cutoff=0.8)
            close += [name for name in lacking if len(name) > 3 and name in word]
            close += [name for name in lacking if name == HINTS.get(word)]
            values = {letters(cells[number]) for cells in body} - {""}
            if "section" in lacking and values and values <= SECTION_NAMES.keys():
                close = ["section"]
            if close:
                problems.append(
                    f"unknown column {cell!r}. If it is the {COLUMNS[close[0]]}, name it so; if not, remove it."
                )
        elif column in columns[:number]:
            problems.append(f"both {header[columns.index(column)]!r} and {cell!r} give the {column}. Keep one column.")
    return columns, problems
