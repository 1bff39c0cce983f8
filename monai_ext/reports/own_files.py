"""Telling the files that a command wrote from those that its user wrote or changed, which are never replaced."""

import hashlib
import itertools
import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from monai_ext.files import write_text


def read_stored(path: Path) -> dict[str, Any]:
    """A JSON file of our own. One that is missing or damaged is empty, which has its work done again."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        return {}


def digest_of(path: Path) -> str | None:
    """None if there is no such file."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:32]
    except FileNotFoundError:
        return None


@contextmanager
def keeping_changes(paths: Iterable[Path], ledger: Path) -> Iterator[None]:
    """Around the rewriting of `paths`: first rename each that is not as the last such block left it."""
    paths, written = list(paths), read_stored(ledger)
    for path in paths:
        if digest_of(path) not in (None, written.get(path.name)):
            names = (path.with_stem(f"{path.stem}.kept{number}") for number in itertools.count(1))
            kept = path.rename(next(name for name in names if not name.exists()))
            print(f"Note: {path} may hold changes of yours, so it was kept as {kept.name}.", file=sys.stderr)
    try:
        yield
    finally:
        write_text(ledger, json.dumps(written | {path.name: digest_of(path) for path in paths}))
