"""Which pictures of a folder are the B-scans of one scan, and in which order.

A series is named by its folder or, where that holds several, by a pattern with `#` for the number: `eyes/OD_#.png`.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from monai_ext.findings import Finding
from monai_ext.io.bad_files import BadFile
from monai_ext.io.formats import pictures
from monai_ext.io.formats.image import FileImage
from monai_ext.io.formats.layout import Layout
from monai_ext.io.formats.neighbours import BSCAN_WORD, PERSON_WORD, are_neighbours, start_of_another_eye

NUMBER = "#"
_FUNDUS = re.compile(r"locali[sz]er|fundus|en.?face|thumbnail|(?<![a-z])thumb(?![a-z])", re.IGNORECASE)
# These also name patients, and exports of "IR+OCT".
_MAYBE_FUNDUS = re.compile(r"(?<![a-z])(l?slo|n?ir|iris)(?![a-z])", re.IGNORECASE)
_MASK = re.compile(r"(?<![a-z])(mask|label|seg|gt)s?(?![a-z])|^reference$", re.IGNORECASE)
_FLAT_SHARE = 0.9
"""In a mask, more pixels than this equal the one above."""
_FEWEST_BSCANS = 3
"""Fewer pictures can be named alike by chance."""

IS_FUNDUS = "is named or shaped like a fundus image. If it is a B-scan, name the file itself as an input."
IS_MASK = "is named like a mask. If it is a scan, name the file itself as an input."


@dataclass
class Sorted:
    """The pictures of a folder.

    Attributes:
        series: those that are named alike but for one number, in its order, by their pattern.
        others: the remaining scans: single B-scans and TIFF stacks.
        left_out: what is no scan, with the reason.
    """

    series: dict[str, list[Path]] = field(default_factory=dict)
    others: list[Path] = field(default_factory=list)
    left_out: dict[Path, str] = field(default_factory=dict)


def visible(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith(".") and path.name != "__MACOSX")


def list_pictures(folder: Path) -> list[Path]:
    return [path for path in visible(folder) if path.suffix.lower() in pictures.SUFFIXES and not path.is_dir()]


def list_masks(path: Path) -> list[Path]:
    """The masks that a folder or a pattern names. Where scans and masks lie together, the names tell them apart."""
    if is_pattern(path):
        return matching(path)
    files = list_pictures(path)
    files = [file for file in files if _MASK.search(file.stem)] or files
    return [file for file in files if not _FUNDUS.search(file.stem)] or files


def without_mask_word(stem: str) -> str:
    """The name of the B-scan that a mask such as `eye1_004_mask` is named after."""
    return _MASK.sub("", stem).strip("-_. ")


def is_pattern(path: Path) -> bool:
    return NUMBER in path.name and path.suffix.lower() in pictures.SUFFIXES and not path.exists()


def matching(pattern: Path) -> list[Path]:
    """The files that a pattern names. A `#` may also stand for itself."""
    wanted = re.compile(rf"(?:\d+|{NUMBER})".join(map(re.escape, pattern.name.split(NUMBER))), re.IGNORECASE)
    return sorted(path for path in pattern.parent.iterdir() if wanted.fullmatch(path.name))


def with_number_sign(name: str, index: int) -> str:
    """The pattern that `name` gives if its number at `index`, among all its numbers, is the one that varies."""
    start, end = list(re.finditer(r"\d+", name))[index].span()
    return f"{name[:start]}{NUMBER}{name[end:]}"


def without_numbers(file: Path) -> str:
    """The same for all files that are named alike but for their numbers."""
    return re.sub(r"\d+", "0", file.name.lower())


def varying_numbers(stems: Sequence[str]) -> dict[int, list[int]]:
    """The numbers in which the names differ, by their index among a name's numbers."""
    columns = zip(*([int(digits) for digits in re.findall(r"\d+", stem)] for stem in stems), strict=False)
    return {index: list(column) for index, column in enumerate(columns) if len(set(column)) > 1}


def numbers_in(stems: Sequence[str]) -> list[int] | None:
    """The one number in which the names differ, or None if there is no such number. A lone name gives its last."""
    if len(stems) == 1:
        return [int(digits) for digits in re.findall(r"\d+", stems[0])[-1:]] or None
    varying = list(varying_numbers(stems).values())
    return varying[0] if len(varying) == 1 and len(set(varying[0])) == len(stems) else None


def sort_pictures(folder: Path) -> Sorted:
    """Sort by names and sizes. Whether a series really shows one eye is for `are_neighbours` to say."""
    files = list_pictures(folder)
    left_out = {file: IS_MASK for file in files if _MASK.search(file.stem)}
    # GT may also be a patient's initials.
    if files and len(left_out) == len(files) and not _looks_like_mask(files[0]):
        left_out = {}
    left_out |= {file: IS_FUNDUS for file in files if _FUNDUS.search(file.stem) and "oct" not in file.stem.lower()}
    files = [file for file in files if file not in left_out]
    doubtful = [file for file in files if _MAYBE_FUNDUS.search(file.stem) and _is_square(file)]
    if len(doubtful) < max(len(files), _FEWEST_BSCANS):
        left_out |= dict.fromkeys(doubtful, IS_FUNDUS)
        files = [file for file in files if file not in left_out]

    alike = defaultdict(list)
    for file in files:
        alike[without_numbers(file)].append(file)
    series: dict[str, list[Path]] = {}
    for group in alike.values():
        if len(group) > 1 and not any(map(pictures.is_stack, group[:2])):
            series |= _split(group)
    # Among many names that are hashes, a few look alike by chance.
    if 2 * sum(len(group) for group in series.values()) < len(files):
        series = {pattern: group for pattern, group in series.items() if len(group) >= _FEWEST_BSCANS}
    numbered = {file for group in series.values() for file in group}
    series = {pattern: _without_localizer(group) for pattern, group in series.items()}
    left_out |= dict.fromkeys(numbered.difference(*series.values()), IS_FUNDUS)
    return Sorted(series, [file for file in files if file not in numbered], left_out)


def read_folder(folder: Path) -> FileImage:
    found = sort_pictures(folder)
    if not found.series and len(found.others) == 1:
        return _read(found.others)
    if not found.series:
        raise BadFile("holds no numbered B-scans. Name them alike but for one number, or name a file in the folder.")
    if len(found.series) > 1:
        raise BadFile(f"holds several series of pictures. Name one, such as {folder / next(iter(found.series))}.")
    ((pattern, files),) = found.series.items()
    size = pictures.size_of(files[0])
    for other in found.others:
        if size and pictures.size_of(other) == size and not pictures.is_stack(other):
            raise BadFile(f"{other.name} has the size of the B-scans, but is named otherwise. Rename it, or move it.")
    image = _read(files)
    if image.layout.pattern != "raster" or are_neighbours(pattern, files):
        return image
    text = f"The pictures do not look like neighbours in one eye, so there is no volume. If they are, name {pattern}."
    return _without_volume(image, Finding("unrelated pictures", text))


def read_pattern(pattern: Path) -> FileImage:
    files = matching(pattern)
    if not (numbers := numbers_in([file.stem for file in files])):
        raise BadFile(f"names no pictures that differ in one number. Check the path, and put {NUMBER} for that number.")
    return _read(_without_localizer(_in_order(files, numbers)))


def _read(files: Sequence[Path]) -> FileImage:
    image = FileImage(pictures.stack(files), names=tuple(file.stem for file in files))
    steps = [after - before for before, after in pairwise(numbers_in(image.names) or [])]
    if len(set(steps)) > 1:
        gap = steps.index(max(steps))
        text = f"B-scans are missing between {files[gap].name} and {files[gap + 1].name}, so there is no volume."
        return _without_volume(image, Finding("missing B-scans", text))
    if start := start_of_another_eye(image.array.T):
        text = (
            f"Another eye seems to begin at {files[start].name}, so there is no volume. Give each eye a folder of its "
            "own or, if this is one eye, save the pictures as one TIFF stack."
        )
        return _without_volume(image, Finding("unrelated pictures", text))
    if steps and steps[0] > 1:
        note = f"The pictures are numbered in steps of {steps[0]}. The B-scan spacing must be that between two of them."
        return replace(image, notes=(note,))
    return image


def _without_volume(image: FileImage, why: Finding) -> FileImage:
    return replace(image, layout=Layout("line"), findings=(why,))


def _split(group: Sequence[Path]) -> dict[str, list[Path]]:
    """The series among files that differ in numbers only. Of several numbers, as in `eye2_017`, one counts B-scans."""
    varying = varying_numbers([file.stem for file in group])
    if not varying:
        return {}

    def likely(index: int) -> tuple[bool, bool, int]:
        before = with_number_sign(group[0].name, index).rpartition(NUMBER)[0]
        return bool(BSCAN_WORD.search(before)), not PERSON_WORD.search(before), index

    index = max(varying, key=likely)
    series = defaultdict(list)
    for file, number in zip(group, varying[index], strict=True):
        series[with_number_sign(file.name, index).lower()].append((number, file))
    fewest = 2 if len(varying) == 1 else _FEWEST_BSCANS
    return {
        with_number_sign(members[0][1].name, index): [file for _, file in sorted(members)]
        for members in series.values()
        if len(dict(members)) == len(members) >= fewest
    }


def _in_order(files: Sequence[Path], numbers: Sequence[int]) -> list[Path]:
    return [file for _, file in sorted(zip(numbers, files, strict=True))]


def _looks_like_mask(file: Path) -> bool:
    try:
        pixels = pictures.read_bscan(file, lambda page: page.pixels[..., 0])
    except (BadFile, OSError):
        return False
    return bool(np.mean(pixels[1:] == pixels[:-1]) > _FLAT_SHARE)


def _is_square(file: Path) -> bool:
    size = pictures.size_of(file)
    return size is not None and size[0] == size[1]


def _without_localizer(files: list[Path]) -> list[Path]:
    """Exports may number the square fundus image along with the B-scans, as the first or the last."""
    if len(files) < _FEWEST_BSCANS or _is_square(files[1]):
        return files
    return [file for file in files if file not in (files[0], files[-1]) or not _is_square(file)]
