"""The data of a study, with digests that change when its content does, but not when it moves."""

import hashlib
import json
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from monai_ext.components.inputs import labelled_entries
from monai_ext.data.datalist import Entry, load_datalist
from monai_ext.errors import UserError
from monai_ext.io import scan_files


class StudyData:
    """A data list and the section that is scored.

    Attributes:
        shown: by domain, the scans that pictures draw on: the scored ones, or else the unlabelled ones.
        digests: of the classes and of each section that a training can read.
        scored_digest: of all that scores and pictures rest on.
    """

    def __init__(self, path: Path, section: str) -> None:
        self.path, self.section = path, section
        self.listed = listed = load_datalist(path)
        scored = labelled_entries(listed, section)
        self.shown = _by_domain(listed.unlabeled) | _by_domain(scored)

        self.digests = {
            "classes": _digest([listed.classes.names, listed.classes.values, listed.ignore, *listed.aliases])
        }
        for name in ("training", "validation", "unlabeled", "target_training"):
            self.digests[name] = _entries_digest(getattr(listed, name))
        self.scored_digest = _digest([self.digests["classes"], *map(_entries_digest, (scored, *self.shown.values()))])

    def role(self, domain: str) -> str:
        """A domain with labelled training scans is a source; every other is a target."""
        return "source" if any(entry.domain == domain for entry in self.listed.training) else "target"


def _by_domain(entries: Iterable[Entry]) -> dict[str, list[Entry]]:
    domains: dict[str, list[Entry]] = {}
    for entry in entries:
        domains.setdefault(entry.domain, []).append(entry)
    return domains


def _entries_digest(entries: Iterable[Entry]) -> str:
    return _digest([(e.subject, e.domain, e.spacing, _contents(e.image, e.label, *e.other_labels)) for e in entries])


def _contents(*paths: Path | None) -> list[str]:
    try:
        files = [file for path in paths if path for file in scan_files(path)]
        return [_file_digest(file, file.stat().st_ctime_ns) for file in files]
    except OSError as error:
        raise UserError(f"{error.filename}: cannot be read ({error.strerror}). Check its permissions.") from error


@cache
def _file_digest(path: Path, changed_at: int) -> str:
    """A file is read once in a process, and again only after a change."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:32]
