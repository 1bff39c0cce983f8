"""Finding the scans in folder trees, and saying why everything else there is none."""

import logging
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from monai_ext.errors import UserError
from monai_ext.io.bad_files import reading
from monai_ext.io.formats import (
    dicom,
    dicom_files,
    dicom_series,
    e2e,
    format_suffix,
    heidelberg,
    nifti,
    pictures,
    series,
    unread,
    xml_exports,
    zeiss,
)
from monai_ext.io.formats.neighbours import are_neighbours, counts_bscans
from monai_ext.io.scan_paths import scan_files, scan_stem

logger = logging.getLogger(__name__)

_MASK_STEM = re.compile(r"reference|.*[_.]seg", re.IGNORECASE)
# What operating systems, and this package, keep in folders for themselves.
_HOUSEKEEPING = re.compile(r"\.DS_Store|\._.*|\.partial-.*|__MACOSX|Thumbs\.db|desktop\.ini", re.IGNORECASE)


@dataclass(frozen=True)
class LeftOut:
    """A file that is no scan, or one that cannot be used, and a sentence that says why and what would help."""

    path: Path
    reason: str

    def __str__(self) -> str:
        return f"{self.path} is left out. {self.reason}"


@dataclass(frozen=True)
class Discovery:
    """What lies in the inputs: the scans, and every file that is not part of one. Both are sorted."""

    scans: list[Path]
    left_out: list[LeftOut]


def discover(inputs: Sequence[Path]) -> Discovery:
    """Sort files and folder trees into scans and the rest, each once.

    A file that is named in `inputs` is always a scan, and so is whatever looks like one but cannot be opened: reading
    it gives its error. `scan_paths` says how a scan is named that shares its file or folder with others.
    """
    search = _Search()
    named = [scan for path in map(Path, inputs) if not path.is_dir() for scan in _scans_in_file(path)]
    for path in filter(Path.is_dir, map(Path, inputs)):
        search.walk(path)
    scans = {_place(scan): scan for scan in reversed(named + search.scans)}
    taken = {_place(file) for scan in named for file in scan_files(scan)} if search.reasons else set()
    left_out = [LeftOut(path, f"It {why}") for path, why in sorted(search.reasons.items()) if _place(path) not in taken]
    return Discovery(sorted(scans.values()), left_out)


def find_scans(inputs: Sequence[Path]) -> list[Path]:
    """The scans of `discover`."""
    return discover(inputs).scans


class _Search:
    def __init__(self) -> None:
        self.scans: list[Path] = []
        self.reasons: dict[Path, str] = {}
        self._seen: set[Path] = set()

    def walk(self, folder: Path) -> None:
        # Links may lead in a circle.
        if folder.resolve() in self._seen:
            return
        self._seen.add(folder.resolve())
        try:
            with reading(folder):
                entries = sorted(path for path in folder.iterdir() if not _HOUSEKEEPING.fullmatch(path.name))
                shown = [path for path in entries if not path.name.startswith(".")]
                subfolders = list(filter(Path.is_dir, shown))
                self._sort_files(folder, set(shown).difference(subfolders))
        except UserError:
            self.scans.append(folder)
            return
        self.reasons |= dict.fromkeys(set(entries).difference(shown), "is hidden. To use it, name it as an input.")
        for subfolder in subfolders:
            self.walk(subfolder)

    def _sort_files(self, folder: Path, files: set[Path]) -> None:
        """First the scans of several files, then each remaining file."""
        groups = {export: scan_files(export) for export in xml_exports(folder)}
        has_loose_series = False
        if groups:
            unlisted = set(series.list_pictures(folder)).difference(*groups.values())
            self.reasons |= dict.fromkeys(unlisted, "is a picture that the XML export beside it does not list.")
        else:
            found = series.sort_pictures(folder)
            groups = self._sort_pictures(folder, found)
            has_loose_series = len(groups) < len(found.series)
        dicoms = set(dicom_files(folder))
        groups |= {frames[0] / dicom.SERIES: frames for frames in dicom_series(sorted(dicoms))}
        self.scans += [folder] if len(groups) == 1 and not has_loose_series else groups

        rest = files.difference(*groups.values(), series.list_pictures(folder))
        data_files = {part for file in rest if file.is_file() for part in scan_files(file)[1:]}
        for file in sorted(rest - data_files):
            if reason := _why_no_scan(file, is_dicom=file in dicoms):
                self.reasons[file] = reason
            else:
                self.scans += _scans_in_file(file)

    def _sort_pictures(self, folder: Path, found: series.Sorted) -> dict[Path, list[Path]]:
        """The series of a folder that are volumes. Its other pictures become scans of their own, or are left out."""
        self.reasons |= found.left_out
        volumes = {}
        for pattern, files in found.series.items():
            if counts_bscans(pattern) or are_neighbours(pattern, files):
                volumes[folder / pattern] = files
            else:
                self.scans += files
        if unrelated := [folder / pattern for pattern in found.series if folder / pattern not in volumes]:
            logger.warning(
                "%s: these pictures do not look like neighbours in one eye, so each counts as a scan of one B-scan. "
                "If they are one volume, give this name, with its #, as the input.",
                unrelated[0],
            )
        self._sort_other_pictures(found.others, beside_volume=len(volumes) == len(found.series) > 0)
        return volumes

    def _sort_other_pictures(self, files: Iterable[Path], *, beside_volume: bool) -> None:
        for file in files:
            if beside_volume and not pictures.is_stack(file):
                self.reasons[file] = "is not named like the B-scans beside it. To use it, name it as an input."
            else:
                self.scans.append(file)


def _why_no_scan(file: Path, *, is_dicom: bool) -> str | None:
    suffix = format_suffix(file)
    if is_dicom:
        from monai_ext.io.formats.dicom.series import member

        return member(file).why_no_scan
    if suffix in ("", ".xml"):
        return unread.advice(file) or "is in no format that OCT scans are read from."
    if _MASK_STEM.fullmatch(scan_stem(file)):
        return series.IS_MASK
    if suffix == ".vol":
        return heidelberg.why_no_scan(file)
    if suffix == ".img" and file.is_file() and not nifti.sibling(file, ".hdr"):
        if corrected := zeiss.corrected_version(file):
            return f"is the same acquisition as {corrected.name}, which is used."
        return zeiss.why_no_scan(file)
    return None


def _scans_in_file(path: Path) -> list[Path]:
    if format_suffix(path) == ".e2e":
        with suppress(UserError), reading(path):
            return e2e.list_series(path)
    return [path]


def _place(path: Path) -> Path:
    """The same for every spelling of a path. A link keeps its own name, which tells the format."""
    return path.parent.resolve() / path.name
