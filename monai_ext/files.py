"""Writing files so that a crash or a full disk never leaves half of one."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from monai_ext.errors import UserError

SCRATCH_PREFIX = ".partial-"


def scratch_path(path: Path) -> Path:
    """A hidden path beside `path`, with the same suffix."""
    # Random, because threads, containers and machines that share a folder can have the same process id.
    return path.with_name(f"{SCRATCH_PREFIX}{secrets.token_hex(4)}-{path.name[-50:]}")


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a scratch path with the same suffix; it replaces `path` once the block has ended without an error."""
    scratch = scratch_path(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        cause = error.strerror or error
        raise UserError(f"{path}: cannot be written ({cause}). Free disk space or choose another folder.") from error


def write_text(path: Path, text: str) -> None:
    """Replace `path` with `text`, atomically."""
    with atomic_path(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def remove_scratch(folder: Path, ending: str = "") -> None:
    """Delete what killed writers left in `folder`. The caller must hold a lock that keeps live ones out."""
    for leftover in folder.glob(f"{SCRATCH_PREFIX}*{ending}"):
        leftover.unlink(missing_ok=True)
