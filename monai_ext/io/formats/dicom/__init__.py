"""DICOM Ophthalmic Tomography. Its modules import pydicom, which is slow, so they load when a file needs them."""

from contextlib import suppress
from pathlib import Path

SUFFIXES = (".dcm", ".dicom")
SERIES = "series"
"""`IM001.dcm/series` names all files of the series that this file belongs to."""


def is_dicom(path: Path) -> bool:
    """False also for a file that cannot be opened, which must not hide the scans beside it."""
    with suppress(OSError), path.open("rb") as file:
        return file.read(132)[128:] == b"DICM"
    return False


def names_series(path: Path) -> bool:
    return path.name == SERIES and path.parent.is_file()
