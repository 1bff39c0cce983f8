"""Which B-scan each picture in a folder of masks belongs to."""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from monai_ext.io.bad_files import BadFile, decoding
from monai_ext.io.formats.series import list_masks, numbers_in, without_mask_word

FIRST_NUMBER_FILE = "first_bscan.txt"


def match_masks(folder: Path, names: Sequence[str], count: int) -> dict[int, Path]:
    """The masks by B-scan index, in order, for a scan of `count` B-scans whose own files have these `names`, if any."""
    files = list_masks(folder)
    if not files:
        raise BadFile("holds no PNG, JPEG, BMP or TIFF masks. Check the path.")
    by_name = {name.lower(): index for index, name in enumerate(names)}
    indices = [by_name.get(stem, by_name.get(without_mask_word(stem), -1)) for stem in (f.stem.lower() for f in files)]
    if -1 in indices:
        indices = [0] if count == len(files) == 1 else _by_number(files, names, count)
    for file, index in zip(files, indices, strict=True):
        if not 0 <= index < count or indices.count(index) > 1:
            raise BadFile(f"{file.name} belongs to none of the {count} B-scans, or shares one. Rename or remove it.")
    return dict(sorted(zip(indices, files, strict=True)))


def _by_number(files: list[Path], names: Sequence[str], count: int) -> list[int]:
    numbers = numbers_in([file.stem for file in files])
    if numbers is None:
        raise BadFile("its masks match no B-scan by name. Name each like its B-scan, or alike but for one number.")
    if len(files) == 1 and len(re.findall(r"\d+", files[0].stem)) > 1:
        raise BadFile(f"{files[0].name} has several numbers. Name it like its B-scan, or by that one's number alone.")
    own = numbers_in(names)
    is_even = len({after - before for before, after in pairwise(sorted(numbers))}) == 1
    if len(numbers) == count and is_even:
        return [sorted(numbers).index(number) for number in numbers]
    if own:
        return [own.index(number) if number in own else -1 for number in numbers]
    stated = files[0].with_name(FIRST_NUMBER_FILE)
    if stated.is_file():
        with decoding():
            first = int(stated.read_text(encoding="utf-8-sig"))
    elif 0 in numbers or max(numbers) >= count:
        first = 0 if 0 in numbers else 1
    else:
        raise BadFile(
            "its masks cover only some B-scans, and their numbers may count from 0 or from 1. "
            f"Add a file {FIRST_NUMBER_FILE} that holds 0 or 1."
        )
    return [number - first for number in numbers]
