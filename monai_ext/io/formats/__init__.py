"""From a path to the reader of its format."""

from importlib import import_module
from pathlib import Path

from monai_ext.io.bad_files import EXPORT_AGAIN, BadFile
from monai_ext.io.formats import e2e, heidelberg, meta_nrrd, nifti, pictures, series, zeiss
from monai_ext.io.formats.image import FileImage


def _read_dicom(path: Path, label: bool) -> FileImage:
    return import_module("monai_ext.io.formats.dicom").read(path, label)


def _refuse_topcon(path: Path, label: bool) -> FileImage:
    raise BadFile("Topcon's own format is not read. Export the scan as DICOM, or as a folder of B-scan images.")


READERS = {
    **dict.fromkeys((".nii", ".nii.gz"), nifti.read),
    **dict.fromkeys((".mha", ".mhd", ".nrrd", ".nhdr"), meta_nrrd.read),
    **dict.fromkeys((".dcm", ".dicom"), _read_dicom),
    **dict.fromkeys(pictures.SUFFIXES, pictures.read),
    **dict.fromkeys((".fda", ".fds"), _refuse_topcon),
    ".vol": heidelberg.read_vol,
    ".xml": heidelberg.read_xml,
    ".e2e": e2e.read,
    ".img": zeiss.read,
}


def format_suffix(path: Path) -> str:
    """The lower-case suffix that names the format, or "" if there is none."""
    return next((suffix for suffix in READERS if path.name.lower().endswith(suffix)), "")


def is_dicom(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(132)[128:] == b"DICM"


def xml_exports(folder: Path) -> list[Path]:
    return [path for path in series.visible(folder) if format_suffix(path) == ".xml" and heidelberg.is_xml_export(path)]


def load(path: Path, *, label: bool = False) -> FileImage:
    """Read a file or folder as it is stored. A label's values are kept as they are, where a scan's become grey."""
    if path.is_dir():
        exports = xml_exports(path)
        if len(exports) > 1:
            raise BadFile(f"holds {len(exports)} Heidelberg XML exports. Name one of the .xml files.")
        return heidelberg.read_xml(exports[0], label) if exports else series.read(path, label)
    file, _ = e2e.split(path)
    if not file.stat().st_size:
        raise BadFile(f"is empty. {EXPORT_AGAIN}")
    if suffix := format_suffix(file):
        return READERS[suffix](path, label)
    if is_dicom(file):
        return _read_dicom(file, label)
    readable = ", ".join(suffix for suffix, reader in READERS.items() if reader is not _refuse_topcon)
    raise BadFile(f"is in no known format. Give DICOM, a folder of B-scans, or one of {readable}.")
