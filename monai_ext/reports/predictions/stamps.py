"""Telling, without reading a scan whole, whether it has changed or only moved."""

import hashlib
from pathlib import Path

from monai_ext.errors import UserError
from monai_ext.io import scan_files

_SAMPLES, _SAMPLE_BYTES = 8, 16_384


def file_stamp(scan: Path) -> list[int] | None:
    """The number, total size and summed modification times of a scan's files. None if they are not there."""
    try:
        stats = [file.stat() for file in scan_files(scan)]
    except (OSError, UserError):
        return None
    return [len(stats), sum(stat.st_size for stat in stats), sum(stat.st_mtime_ns for stat in stats)]


def content_stamp(scan: Path) -> str | None:
    """A digest of evenly spread samples of a scan's files. Speckle makes a few of them as telling as all."""
    digest = hashlib.sha256()
    try:
        files = sorted(scan_files(scan))
        if files == [scan.parent]:
            # Only its name tells a series within a file from the file's others.
            digest.update(scan.name.encode(errors="replace"))
        for path in files:
            size = path.stat().st_size
            digest.update(str(size).encode())
            with path.open("rb") as file:
                for start in range(0, size, max(size // _SAMPLES, _SAMPLE_BYTES)):
                    file.seek(start)
                    digest.update(file.read(_SAMPLE_BYTES))
    except (OSError, UserError):
        return None
    return digest.hexdigest()[:32]
