"""Which DICOM files of a folder are the frames of one scan, and in which order."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from monai_ext.io.bad_files import BadFile
from monai_ext.io.formats.dicom.header import number, read_header, text, why_no_scan
from monai_ext.io.formats.series import without_numbers


@dataclass(frozen=True)
class Member:
    """What a file says about its place among others.

    Attributes:
        scan: the same for all files of one scan, and None if the file is a scan by itself.
        number: counts the files of that scan.
        why_no_scan: None for an OCT scan, and for a file whose damage reading will report.
    """

    scan: tuple[str, ...] | None = None
    number: float | None = None
    why_no_scan: str | None = None
    is_damaged: bool = False


def member(path: Path) -> Member:
    stat = path.stat()
    return _member(path.absolute(), stat.st_mtime_ns, stat.st_ctime_ns, stat.st_size)


def find_series(files: Sequence[Path]) -> list[list[Path]]:
    """The scans that consist of several of `files`, each in the order of its frames.

    A damaged file joins every series that it is named like, so that none is read short of a frame.
    """
    groups, damaged = defaultdict(list), []
    for file in files:
        if (found := member(file)).scan:
            # Some writers give every file the same number, or none.
            in_name = [int(digits) for digits in re.findall(r"\d+", file.name)]
            groups[found.scan].append((found.number or 0, in_name, file))
        elif found.is_damaged:
            damaged.append(file)
    series = [[file for *_, file in sorted(group)] for group in groups.values() if len(group) > 1]
    return [own + [file for file in damaged if without_numbers(file) == without_numbers(own[0])] for own in series]


# Reading any series of a folder needs the headers of all its files.
@lru_cache(maxsize=2**16)
def _member(path: Path, *stamp: int) -> Member:
    try:
        header = read_header(path)
        if reason := why_no_scan(header):
            return Member(why_no_scan=reason)
        if not number(header, "Rows"):
            return Member(is_damaged=True)
        if whole := text(header, "ConcatenationUID"):
            return Member((whole,), number(header, "InConcatenationNumber"))
        if (number(header, "NumberOfFrames") or 1) > 1 or not text(header, "SeriesInstanceUID"):
            return Member()
        alike = ("SeriesInstanceUID", "Rows", "Columns", "ImageLaterality", "Laterality")
        return Member(tuple(text(header, name) for name in alike), number(header, "InstanceNumber"))
    except (BadFile, OSError):
        return Member(is_damaged=True)
