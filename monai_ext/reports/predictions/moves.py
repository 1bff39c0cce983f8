"""Recognising scans that have moved, so that they keep their results and are listed once."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from pathlib import Path

from monai_ext.reports.predictions import format_1
from monai_ext.reports.predictions.stamps import content_stamp, file_stamp
from monai_ext.reports.predictions.stored_scan import StoredScan


def find_moves(
    scans: Sequence[Path], names: Mapping[Path, str], folder: Path, is_gone: Callable[[Path], bool]
) -> dict[Path, Path]:
    """From each named scan that `is_gone` to the new one among `scans` that has its content."""
    new = [scan for scan in scans if scan not in names]
    gone: defaultdict[Hashable, deque[Path]] = defaultdict(deque)
    for scan in sorted(names) if new else ():
        if is_gone(scan):
            for mark in _stored_marks(scan, StoredScan(folder, names[scan])):
                gone[mark].append(scan)
    if not gone:
        return {}

    moves: dict[Path, Path] = {}
    marks = {scan: _marks(scan.name, content_stamp(scan), file_stamp(scan)) for scan in sorted(new)}
    # Of several copies of one scan, those that have kept their name are paired first.
    for kind in ("name and content", "content", "name and time"):
        for scan in list(marks):
            candidates = gone[kind, marks[scan].get(kind)]
            while candidates and candidates[0] in moves:
                candidates.popleft()
            if candidates:
                moves[candidates.popleft()] = scan
                del marks[scan]
    return moves


def _stored_marks(scan: Path, stored: StoredScan) -> Iterator[Hashable]:
    if record := stored.result() or stored.failure():
        stamp = None if record.get("content") else format_1.file_stamp(record)
        yield from _marks(scan.name, record.get("content"), stamp).items()


def _marks(name: str, content: str | None, stamp: Sequence[int] | None) -> dict[str, Hashable]:
    marks: dict[str, Hashable] = {"name and content": (name, content), "content": content} if content else {}
    if stamp:
        marks["name and time"] = (name, *stamp)
    return marks
