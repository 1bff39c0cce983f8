"""A name of its own for each scan in an output folder, which it keeps for as long as the folder exists."""

import itertools
import json
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from monai_ext.errors import UserError
from monai_ext.files import write_text
from monai_ext.io import scan_stem
from monai_ext.reports.predictions.lock import RECORDS

MASK_SUFFIX = "_seg.nii.gz"
REGISTER = f"{RECORDS}/names.json"
_LONGEST = 200
"""In bytes. File systems allow 255, and suffixes need the rest."""


def read_names(folder: Path) -> dict[Path, str]:
    """The name of every scan so far, by its absolute path."""
    register = folder / REGISTER
    try:
        saved = json.loads(register.read_text(encoding="utf-8")) if register.exists() else {}
    except (OSError, ValueError) as error:
        raise UserError(f"{register}: is damaged. Choose another --output_dir.") from error
    return {Path(scan): name for scan, name in saved.items()}


def claim_names(scans: Sequence[Path], moves: Mapping[Path, Path], folder: Path) -> dict[Path, str]:
    """Name the new ones among `scans`, and return the name of every scan so far. The caller holds the folder's lock.

    A name is the scan's stem, preceded by as many of its folders as tell it from the others: `TRAIN001_oct`. It never
    leads to a file that `folder` already holds. `moves` leads from a scan's earlier path to its new one.
    """
    names = {moves.get(scan, scan): name for scan, name in read_names(folder).items()}
    present = (mask.name.removesuffix(MASK_SUFFIX) for mask in folder.glob(f"*{MASK_SUFFIX}"))
    taken = {_folded(name) for name in (*names.values(), *present)}
    names |= _choose([scan for scan in scans if scan not in names], taken)
    write_text(folder / REGISTER, json.dumps({str(scan): name for scan, name in names.items()}, indent=0))
    return names


def _choose(scans: Sequence[Path], taken: set[str]) -> dict[Path, str]:
    wanted = Counter(_folded(name) for scan in scans for name in _candidates(scan))
    names = {}
    numbers: defaultdict[str, Iterator[int]] = defaultdict(lambda: itertools.count(2))
    for scan in scans:
        plain, *longer = _candidates(scan)
        distinct = (name for name in (plain, *longer) if wanted[_folded(name)] == 1)
        numbered = (f"{plain}_{number}" for number in numbers[plain])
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
