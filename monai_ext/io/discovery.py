"""Finding the scans in folder trees, and the files behind a scan."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from monai_ext.errors import UserError
from monai_ext.io.bad_files import reading
from monai_ext.io.formats import e2e, format_suffix, heidelberg, is_dicom, meta_nrrd, pictures, series, xml_exports
from monai_ext.io.mask_folders import FIRST_NUMBER_FILE

_MASK_STEM = re.compile(r"reference|.*[_.]seg", re.IGNORECASE)
_OTHER_ZEISS_STEM = re.compile(r".*_(hidef|lslo|iris|noise)", re.IGNORECASE)


@dataclass(frozen=True)
class LeftOut:
    """A file that is no scan, or one that cannot be used, and a sentence that says why and what would help."""

    path: Path
    reason: str


@dataclass(frozen=True)
class Discovery:
    """What lies in the inputs: the scans, and every file that is not part of one."""

    scans: list[Path]
    left_out: list[LeftOut]


def discover(inputs: Sequence[Path]) -> Discovery:
    """The scans of `find_scans`, and everything else in the folders."""
    scans = find_scans(inputs)
    used = {file for scan in scans for file in scan_files(scan)}
    files = {file for path in map(Path, inputs) if path.is_dir() for file in path.rglob("[!.]*") if file.is_file()}
    return Discovery(scans, [LeftOut(file, "It is no OCT scan in a known format.") for file in sorted(files - used)])


def find_scans(inputs: Sequence[Path]) -> list[Path]:
    """List the scans in files and folder trees, sorted and each once.

    A file that is named in `inputs` is always listed, and so is whatever looks like a scan but cannot be opened:
    reading it gives its error. An .e2e file with several OCT series is listed as `FILE.e2e/series1` and so on.
    """
    seen: set[Path] = set()
    found = [scan for path in map(Path, inputs) for scan in (_walk(path, seen) if path.is_dir() else _series_of(path))]
    return sorted({scan.parent.resolve() / scan.name: scan for scan in reversed(found)}.values())


def scan_files(path: Path) -> list[Path]:
    """All files whose bytes make up a scan or a label. If that cannot be told, because it is damaged, just `path`."""
    path = Path(path)
    with suppress(UserError), reading(path):
        if path.is_dir():
            return [file for file in series.visible(path) if _is_part_of_folder(file)]
        if format_suffix(path) in (".mhd", ".mha", ".nhdr", ".nrrd"):
            return list(dict.fromkeys([path, *filter(Path.is_file, [meta_nrrd.data_file(path)])]))
        if format_suffix(path) == ".xml":
            return [path, *filter(Path.is_file, heidelberg.xml_pictures(path))]
    return [e2e.split(path)[0]]


def scan_stem(path: Path) -> str:
    """The name without its format's suffix. Other dots stay: DICOM files are often named by their UID."""
    file, number = e2e.split(Path(path))
    name = file.resolve().name if file.name in ("", "..") else file.name
    stem = name[: len(name) - len(format_suffix(file))] or name
    return stem if number is None else f"{stem}_series{number}"


def _is_part_of_folder(file: Path) -> bool:
    return file.is_file() and (format_suffix(file) in (*pictures.SUFFIXES, ".xml") or file.name == FIRST_NUMBER_FILE)


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    # Links may lead in a circle.
    if folder.resolve() in seen:
        return
    seen.add(folder.resolve())
    try:
        entries, exports = series.visible(folder), xml_exports(folder)
    except OSError:
        yield folder
        return
    if exports:
        yield from [folder] if len(exports) == 1 else exports
    else:
        yield from _picture_scans(folder)
    for entry in entries:
        if entry.is_dir():
            yield from _walk(entry, seen)
        elif _is_scan_file(entry):
            yield from _series_of(entry)


def _picture_scans(folder: Path) -> list[Path]:
    files = [file for file in series.list_pictures(folder) if not _MASK_STEM.fullmatch(file.stem)]
    if not series.find_series(files):
        return files
    return [folder, *(file for file in files if (size := pictures.peek(file)) and size[2])]


def _is_scan_file(path: Path) -> bool:
    suffix, stem = format_suffix(path), scan_stem(path)
    if suffix in (*pictures.SUFFIXES, ".xml") or _MASK_STEM.fullmatch(stem):
        return False
    if suffix not in ("", ".dcm", ".dicom"):
        return not (suffix == ".img" and _OTHER_ZEISS_STEM.fullmatch(stem))
    dicom = bool(suffix)
    with suppress(UserError), reading(path):
        dicom = dicom or (path.is_file() and is_dicom(path))
        if dicom:
            from monai_ext.io.formats.dicom import is_other_class

            return not is_other_class(path)
    return dicom


def _series_of(path: Path) -> list[Path]:
    if format_suffix(path) == ".e2e":
        with suppress(UserError), reading(path):
            return e2e.list_series(path)
    return [path]
