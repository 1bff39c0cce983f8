"""Where a prediction folder keeps its state, and the lock on that."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from monai_ext.errors import UserError

RECORDS = ".records"


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other threads and processes from changing a prediction folder."""
    try:
        (folder / RECORDS).mkdir(parents=True, exist_ok=True)
        held = FileLock(folder / RECORDS / "names.lock").acquire()
    except OSError as error:
        raise UserError(f"{folder}: cannot be written ({error.strerror}). Choose another --output_dir.") from error
    with held:
        yield
