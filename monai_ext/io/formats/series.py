"""Which pictures of a folder are the B-scans of one scan, and in which order."""

import re
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

from monai_ext.io.bad_files import BadFile
from monai_ext.io.formats import pictures
from monai_ext.io.formats.image import FileImage

_NOT_A_BSCAN = re.compile(r"locali[sz]er|fundus|en.?face|thumb|(?<![a-z])(l?slo|n?ir|iris)(?![a-z])", re.IGNORECASE)
_MASK = re.compile(r"(?<![a-z])(mask|label|seg|gt)s?(?![a-z])", re.IGNORECASE)


def visible(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith(".") and path.name != "__MACOSX")


def list_pictures(folder: Path, *, label: bool = False) -> list[Path]:
    """The pictures in a folder but for localizers. Where scans and masks lie together, only the wanted kind."""
    files = [path for path in visible(folder) if path.suffix.lower() in pictures.SUFFIXES and not path.is_dir()]
    named = [file for file in files if not _NOT_A_BSCAN.search(file.stem)]
    # Every B-scan of an "IR+OCT" export may carry such a word.
    files = named or [file for file in files if "oct" in file.stem.lower()]
    return [file for file in files if bool(_MASK.search(file.stem)) == label] or files


def without_mask_word(stem: str) -> str:
    """The name of the B-scan that a mask such as `eye1_004_mask` is named after."""
    return _MASK.sub("", stem).strip("-_. ")


def numbers_in(stems: list[str]) -> list[int] | None:
    """The one number in which the names differ, or None if there is no such number."""
    columns = list(zip(*([int(digits) for digits in re.findall(r"\d+", stem)] for stem in stems), strict=False))
    varying = [column for column in columns if len(set(column)) > 1] or columns[-1:]
    return list(varying[0]) if len(varying) == 1 and len(set(varying[0])) == len(stems) else None


def find_series(files: list[Path]) -> list[dict[int, Path]]:
    """Groups of single pictures whose names differ in one number only, each by that number, in order."""
    groups = defaultdict(list)
    for file in files:
        groups[re.sub(r"\d+", "0", file.name.lower())].append(file)
    found = []
    for group in groups.values():
        numbers = numbers_in([file.stem for file in group])
        if len(group) > 1 and numbers and not any(size and size[2] for size in map(pictures.peek, group[:2])):
            found.append(_without_localizer(dict(sorted(zip(numbers, group, strict=True)))))
    # Among many names that are hashes, a few look alike by chance.
    return found if 2 * sum(map(len, found)) >= len(files) else []


def read(folder: Path, label: bool) -> FileImage:
    files = list_pictures(folder)
    found = [{0: files[0]}] if len(files) == 1 else find_series(files)
    if len(found) > 1:
        firsts = " and ".join(next(iter(series.values())).name for series in found[:2])
        raise BadFile(f"holds several series of pictures, such as {firsts}. Give each a folder of its own.")
    if not found:
        raise BadFile("holds no numbered B-scans. Name them alike but for one number, or name a file in the folder.")
    series = found[0]
    step = min((after - before for before, after in pairwise(series)), default=1)
    for before, after in pairwise(series):
        if after - before != step:
            raise BadFile(f"a B-scan is missing between {series[before].name} and {series[after].name}. Restore it.")
    bscans = list(series.values())
    size = pictures.peek(bscans[0])
    for file in sorted(set(files) - set(bscans)):
        if size and pictures.peek(file) == size:
            raise BadFile(
                f"{file.name} has the size of the B-scans, but is named otherwise. Rename it, or move it away."
            )
    notes = (f"The pictures are numbered in steps of {step}. The B-scan spacing must be that between two of them.",)
    return FileImage(pictures.stack(bscans, label), names=tuple(file.stem for file in bscans), notes=notes * (step > 1))


def _without_localizer(series: dict[int, Path]) -> dict[int, Path]:
    """Exports may number the square fundus image along with the B-scans, as the first or the last."""
    numbers = list(series)
    if len(numbers) > 2:
        usual = pictures.peek(series[numbers[1]])
        for number in (numbers[0], numbers[-1]):
            size = pictures.peek(series[number])
            if size and usual and size[0] == size[1] and usual[0] != usual[1]:
                del series[number]
    return series
