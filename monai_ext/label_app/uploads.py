"""Files that clients send."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fastapi import UploadFile

from monai_ext.errors import UserError

SUFFIXES = (".nii.gz", ".nii", ".nrrd")
MAX_NAME_BYTES = 160
MAX_HEADER_BYTES = 2**20


def check_name(name: str) -> None:
    """Refuse what is not the plain name of a visible file."""
    if not (re.fullmatch(r"[^./\\][^/\\]*", name) and name.isprintable() and len(name.encode()) <= MAX_NAME_BYTES):
        raise UserError(
            f"{name[:MAX_NAME_BYTES]!r} cannot name a scan. Use up to {MAX_NAME_BYTES} characters, no leading dot."
        )


def check_upload(upload: UploadFile) -> None:
    """Refuse all but NIfTI and NRRD files that hold their own voxels."""
    name = Path(upload.filename or "").name
    check_name(name)
    if not name.lower().endswith(SUFFIXES) or name.lower().endswith(".seg.nrrd"):
        raise UserError(
            f"{name}: send a {', '.join(SUFFIXES)} image. In 3D Slicer, set MONAI Label's file extension to .nii.gz."
        )
    start = upload.file.read(MAX_HEADER_BYTES)
    upload.file.seek(0)
    if name.lower().endswith(".nrrd"):
        header, *data = re.split(rb"\n\r?\n", start, maxsplit=1)
        if not (header.startswith(b"NRRD") and data) or b"datafile" in b"".join(header.lower().split()):
            raise UserError(f"{name}: its header is damaged or names another file. Save it as one .nrrd file.")


@contextmanager
def calling(path: Path | str, name: str) -> Iterator[None]:
    """In messages, put `name` for a temporary path, which means nothing to the client."""
    try:
        yield
    except UserError as error:
        raise UserError(str(error).replace(str(path), name)) from error
