"""Loading a data list in any of its forms. docs/data.md describes them."""

import json
from pathlib import Path

from monai_ext.data.document import parse_document
from monai_ext.data.entries import DataList, Entry
from monai_ext.data.splits import for_training
from monai_ext.errors import UserError, raise_all

__all__ = ["DataList", "Entry", "for_training", "load_datalist"]


def load_datalist(path: str | Path) -> DataList:
    """Read a data list, and raise one error that lists every structural problem."""
    path = Path(path).absolute()
    try:
        document = json.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise UserError(f"{path}: cannot be read as a data list ({error}).") from error
    datalist, problems = parse_document(document, path, path.parent)
    raise_all(problems)
    return datalist
