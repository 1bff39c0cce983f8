"""A name of its own for each scan in an output folder, which it keeps for as long as the folder exists."""

import itertools
import json
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from filelock import FileLock

from monai_ext.errors import UserError
from monai_ext.files import write_text
from monai_ext.io import scan_stem

MASK_SUFFIX = "_seg.nii.gz"
_LONGEST = 200
"""In bytes. File systems allow 255, and suffixes need the rest."""


def claim_names(scans: Sequence[Path], folder: Path, records: Path) -> dict[Path, str]:
    """Name the new ones among `scans`, which are absolute paths, and return the name of every scan so far.

    A name is the scan's stem, preceded by as many of its folders as tell it from the others: `TRAIN001_oct`. It never
    leads to a file that `folder` already holds, and that folder's own masks get no name, since they are not scans.
    The names are kept in the folder `records`. Several processes may call this at once.
    """
    register = records / "names.json"
    try:
        records.mkdir(parents=True, exist_ok=True)
        with FileLock(register.with_suffix(".lock")):
            saved = json.loads(register.read_text(encoding="utf-8")) if register.exists() else {}
            names = {Path(scan): name for scan, name in saved.items()}
            masks = {folder / f"{name}{MASK_SUFFIX}" for name in names.values()}
            if new := [scan for scan in scans if scan not in names and scan not in masks]:
                present = (mask.name.removesuffix(MASK_SUFFIX) for mask in folder.glob(f"*{MASK_SUFFIX}"))
                names |= _choose(new, taken={_folded(name) for name in (*names.values(), *present)})
                write_text(register, json.dumps({str(scan): name for scan, name in names.items()}, indent=0))
    except OSError as error:
        raise UserError(f"{folder}: cannot be written ({error.strerror}). Choose another --output_dir.") from error
    except ValueError as error:
        raise UserError(f"{register}: is damaged. Choose another --output_dir.") from error
    return names


def _choose(scans: Sequence[Path], taken: set[str]) -> dict[Path, str]:
    wanted = Counter(_folded(name) for scan in scans for name in _candidates(scan))
    names = {}
    for scan in scans:
        plain, *longer = _candidates(scan)
        distinct = (name for name in (plain, *longer) if wanted[_folded(name)] == 1)
        numbered = (f"{plain}_{number}" for number in itertools.count(2))
        names[scan] = next(name for name in itertools.chain(distinct, [plain], numbered) if _folded(name) not in taken)
        taken.add(_folded(names[scan]))
    return names


def _candidates(scan: Path) -> Iterator[str]:
    for start in range(len(scan.parts) - 1, 0, -1):
        name = "_".join([*scan.parts[start:-1], scan_stem(scan)])
        yield name.encode(errors="ignore")[:_LONGEST].decode(errors="ignore")


def _folded(name: str) -> str:
    """Names that differ only in case or in how an accent is stored are one file on macOS and Windows."""
    return unicodedata.normalize("NFC", name).casefold()
