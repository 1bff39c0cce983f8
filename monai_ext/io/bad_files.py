"""Files that cannot be read: the error, and the checks that every format makes before it allocates memory."""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np

from monai_ext.errors import UserError
from monai_ext.io.quiet import quiet_libraries

MAX_VOXELS = 2**32
"""The size limit of one scan: over five times 1536 x 1024 x 512."""

MAX_DEFLATE_RATIO = 1032
"""Deflate cannot shrink data by more than this."""

EXPORT_AGAIN = "Copy or export it again."


class BadFile(Exception):
    """The cause and the fix, without the file's name, which `reading` adds."""


@contextmanager
def reading(path: Path | str) -> Iterator[None]:
    """Turn a `BadFile`, or the system's refusal, into a `UserError` about `path`. Any other error is a bug."""
    try:
        with quiet_libraries(), np.errstate(all="ignore"):
            yield
    except BadFile as error:
        raise UserError(f"{path}: {error}") from None
    except (FileNotFoundError, NotADirectoryError):
        raise UserError(f"{path}: does not exist. Check the path.") from None
    except PermissionError:
        raise UserError(f"{path}: may not be read. Check its permissions.") from None
    except OSError as error:
        raise UserError(f"{path}: cannot be read ({error.strerror}). Check the path and the drive.") from None
    except MemoryError:
        raise UserError(f"{path}: does not fit in memory. Free some, or split the scan.") from None


@contextmanager
def decoding() -> Iterator[None]:
    """Blame the file for any failure in the block, which must hold nothing but a library's work on its bytes.

    Libraries raise every kind of error on a damaged file, and their text can quote a patient's data.
    """
    try:
        yield
    except (BadFile, MemoryError, FileNotFoundError, NotADirectoryError, PermissionError):
        raise
    except Exception as error:
        cause = type(error).__name__
        raise BadFile(f"is damaged, truncated or not what its name says ({cause}). {EXPORT_AGAIN}") from None


@contextmanager
def part_of_scan(file: Path) -> Iterator[None]:
    """Say which of a scan's files a `BadFile` is about."""
    try:
        yield
    except BadFile as error:
        raise BadFile(f"{file.name} {error}") from None


def read_fields(file: BinaryIO, layout: np.dtype, *, count: int = 1, at: int | None = None) -> np.ndarray:
    """Read `count` records from the position `at`, or from where the file stands, unless it ends before they do."""
    if at is not None:
        file.seek(at)
    check_enough(os.fstat(file.fileno()).st_size, file.tell() + count * layout.itemsize)
    return np.fromfile(file, layout, count)


def format_shape(shape: Sequence[int]) -> str:
    return " x ".join(map(str, shape))


def check_shape(shape: Sequence[int]) -> tuple[int, ...]:
    """Return the three axes of the shape that a header claims, unless it is no scan or too large."""
    shape = tuple(int(size) for size in shape)
    if math.prod(shape) > MAX_VOXELS:
        raise BadFile(
            f"its header claims {format_shape(shape)} voxels, over the limit of {MAX_VOXELS:,}. "
            "Export it again if it is damaged, or split it."
        )
    if len(shape) < 2 or min(shape) < 1 or math.prod(shape[3:]) > 1:
        raise BadFile(f"its shape is {format_shape(shape)}, not that of one B-scan or volume. Save one scan per file.")
    return (*shape, 1)[:3]


def check_enough(found: int, expected: int) -> None:
    """Compare the bytes that a file can hold with the bytes that its header asks for."""
    if found < expected:
        raise BadFile(f"is truncated: its header asks for {expected:,} bytes. {EXPORT_AGAIN}")


def check_length(found: int, expected: int) -> None:
    """Like `check_enough`, for formats in which nothing follows the voxels."""
    check_enough(found, expected)
    if found > expected:
        raise BadFile(
            f"holds more than the {expected:,} bytes that its header describes. "
            "Correct the header's size or type, or export it again."
        )


def check_count(found: int, expected: int) -> None:
    if found != expected:
        raise BadFile(f"holds {found} B-scans, but its header counts {expected}. {EXPORT_AGAIN}")
