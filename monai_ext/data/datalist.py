"""Loading a data list in any of its forms, which docs/data.md describes."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

from monai_ext.data.document import Document, parse_document
from monai_ext.data.entries import DataList, Entry
from monai_ext.data.layouts import complete_dataset, read_retouch
from monai_ext.data.list_table import read_list_table
from monai_ext.data.splits import for_training
from monai_ext.data.table import TABLE_SUFFIXES, read_text
from monai_ext.errors import UserError, raise_all

__all__ = ["DataList", "Entry", "for_training", "inspect_datalist", "load_datalist"]


def load_datalist(path: str | Path) -> DataList:
    """Read Decathlon JSON, a CSV table, or a RETOUCH, Decathlon or nnU-Net folder.

    One error lists every structural problem. No scan is opened, unless the list leaves its classes to the masks.
    """
    datalist, problems = inspect_datalist(path)
    raise_all(problems)
    return datalist


def inspect_datalist(path: str | Path) -> tuple[DataList, list[str]]:
    """What is usable of a list, and the problems that `load_datalist` raises. Only an unreadable list is an error."""
    path = Path(path).absolute()
    if not path.exists():
        raise UserError(f"{path}: does not exist. Check the path of the data list.")
    if (path / "dataset.json").exists():
        path = path / "dataset.json"
    if path.is_dir():
        return parse_document(read_retouch(path), path, path)

    problems: list[str] = []
    if path.suffix.lower() in TABLE_SUFFIXES:
        document, problems = read_list_table(path)
    elif path.suffix.lower() == ".json":
        document = complete_dataset(_read_json(path), path)
    else:
        raise UserError(f"{path}: a data list is a .json or .csv file, or a folder. Save a spreadsheet as CSV UTF-8.")
    datalist, more = parse_document(document, path, path.parent)
    return datalist, problems + more


def _read_json(path: Path) -> Document:
    def without_repeats(pairs: list[tuple[str, Any]]) -> Document:
        for key, count in Counter(key for key, _ in pairs).items():
            if count > 1:
                raise UserError(f"{path}: the key {key!r} occurs {count} times in one {{ }}. Merge them into one.")
        return dict(pairs)

    try:
        document = json.loads(read_text(path), object_pairs_hook=without_repeats)
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path}: is not valid JSON ({error}). Correct it there.") from error
    if not isinstance(document, dict):
        raise UserError(f'{path}: a data list has the form {{"labels": {{...}}, "training": [...]}}.')
    return document
