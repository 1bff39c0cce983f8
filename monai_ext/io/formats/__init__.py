"""From a path to the reader of its format."""

from collections.abc import Callable, Sequence
from pathlib import Path

from monai_ext.io.bad_files import EXPORT_AGAIN, BadFile
from monai_ext.io.formats import dicom, e2e, heidelberg, meta_nrrd, nifti, pictures, series, topcon, unread, zeiss
from monai_ext.io.formats.image import FileImage


def _read_dicom(*files: Path) -> FileImage:
    from monai_ext.io.formats.dicom.reader import read

    return read(files)


def _read_img(path: Path) -> FileImage:
    """Analyze and Zeiss share this suffix, but only one has a header beside it."""
    header = nifti.sibling(path, ".hdr")
    return nifti.read(header) if header else zeiss.read(path)


READERS: dict[str, Callable[[Path], FileImage]] = {
    **dict.fromkeys(nifti.SUFFIXES, nifti.read),
    **dict.fromkeys(meta_nrrd.SUFFIXES, meta_nrrd.read),
    **dict.fromkeys(dicom.SUFFIXES, _read_dicom),
    **dict.fromkeys(pictures.SUFFIXES, pictures.read),
    **dict.fromkeys((".fda", ".fds"), topcon.read),
    ".vol": heidelberg.read_vol,
    ".xml": heidelberg.read_xml,
    ".e2e": e2e.read,
    ".img": _read_img,
}


def format_suffix(path: Path) -> str:
    """The lower-case suffix that names the format, or "" if there is none."""
    return next((suffix for suffix in READERS if path.name.lower().endswith(suffix)), "")


def xml_exports(folder: Path) -> list[Path]:
    files = series.visible(folder)
    return [path for path in files if format_suffix(path) == ".xml" and path.is_file() and heidelberg.is_export(path)]


def dicom_files(folder: Path) -> list[Path]:
    """The DICOM files in a folder. They often have no suffix, and a damaged one is then known by its name alone."""
    suffixes = {file: format_suffix(file) for file in series.visible(folder) if file.is_file()}
    names = {series.without_numbers(file) for file, suffix in suffixes.items() if not suffix and dicom.is_dicom(file)}
    return [file for file in suffixes if suffixes[file] in dicom.SUFFIXES or series.without_numbers(file) in names]


def dicom_series(files: Sequence[Path]) -> list[list[Path]]:
    """The scans that consist of several of the DICOM `files`, each in the order of its frames."""
    if len(files) < 2:
        return []
    from monai_ext.io.formats.dicom.series import find_series

    return find_series(files)


def dicom_frames(path: Path) -> list[Path]:
    """The files of the series that a folder or `FILE/series` names; none if it names no such series."""
    if dicom.names_series(path):
        found = dicom_series(dicom_files(path.parent.parent))
        return next((files for files in found if path.parent in files), [path.parent])
    found = dicom_series(dicom_files(path)) if path.is_dir() else []
    if len(found) > 1:
        raise BadFile(f"holds {len(found)} DICOM series. Name one, such as {found[0][0] / dicom.SERIES}.")
    return found[0] if found else []


def load(path: Path) -> FileImage:
    """Read a scan as it is stored."""
    if path.is_dir() and (exports := xml_exports(path)):
        if len(exports) > 1:
            raise BadFile(f"holds {len(exports)} Heidelberg XML exports. Name one of the .xml files.")
        return heidelberg.read_xml(exports[0])
    if frames := dicom_frames(path):
        return _read_dicom(*frames)
    if path.is_dir():
        return series.read_folder(path)
    if series.is_pattern(path):
        return series.read_pattern(path)
    file, _ = e2e.split(path)
    if not file.stat().st_size:
        raise BadFile(f"is empty. {EXPORT_AGAIN}")
    if suffix := format_suffix(file):
        return READERS[suffix](path)
    if dicom.is_dicom(file):
        return _read_dicom(file)
    known = f"is in no known format. Give DICOM, a folder of B-scans, or one of {', '.join(READERS)}."
    raise BadFile(unread.advice(file) or known)
