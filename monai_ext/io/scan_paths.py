"""The path of a scan, and the files behind it.

A scan is named by its file or its folder. One that shares these with others has a path that no file has:
`visit.e2e/series2`, `export/IM001.dcm/series` for the DICOM series of that file, or `eyes/OD_#.png` for pictures.
"""

import re
from contextlib import suppress
from pathlib import Path

from monai_ext.errors import UserError
from monai_ext.io.bad_files import reading
from monai_ext.io.formats import dicom, dicom_frames, e2e, format_suffix, heidelberg, meta_nrrd, nifti, pictures, series
from monai_ext.io.mask_folders import FIRST_NUMBER_FILE


def scan_files(path: Path) -> list[Path]:
    """All files whose bytes make up a scan or a label. If that cannot be told, because it is damaged, just `path`.

    A header comes before its data, and the files of a DICOM series are in the order of `Volume.grid`.
    """
    path = Path(path)
    with suppress(UserError), reading(path):
        suffix = format_suffix(path)
        if frames := dicom_frames(path):
            return frames
        if path.is_dir():
            return [file for file in series.visible(path) if _is_part_of_folder(file)]
        if series.is_pattern(path):
            return series.matching(path) or [path]
        if suffix in meta_nrrd.SUFFIXES:
            return list(dict.fromkeys([path, *filter(Path.is_file, [meta_nrrd.data_file(path)])]))
        if suffix == ".hdr":
            return [path, *filter(None, [nifti.data_file(path)])]
        if suffix == ".img" and (header := nifti.sibling(path, ".hdr")):
            return [header, path]
        if suffix == ".xml":
            return [path, *filter(Path.is_file, heidelberg.xml_pictures(path))]
    return [e2e.split(path)[0]]


def scan_exists(path: Path) -> bool:
    """Whether there is a file or a folder behind the path of a scan or a label."""
    try:
        return path.exists() or scan_files(path)[0].exists()
    except (OSError, ValueError):
        # Text that cannot be a path, such as a name that is too long.
        return False


def scan_stem(path: Path) -> str:
    """The name without its format's suffix. Other dots stay: DICOM files are often named by their UID."""
    path = Path(path)
    if dicom.names_series(path) or e2e.split(path)[1] is not None:
        return f"{scan_stem(path.parent)}_{path.name}"
    name = path.resolve().name if path.name in ("", "..") else path.name
    stem = name[: len(name) - len(format_suffix(path))] or name
    if series.is_pattern(path):
        return re.sub(rf"[-_. ]*\(?{series.NUMBER}\)?", "", stem).strip("-_. ") or scan_stem(path.parent)
    return stem


def _is_part_of_folder(file: Path) -> bool:
    return file.is_file() and (format_suffix(file) in (*pictures.SUFFIXES, ".xml") or file.name == FIRST_NUMBER_FILE)
