"""The course of each eye over its visits."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from monai_ext.measure.comparison import ChangeMaps, Comparison, Result, compare
from monai_ext.measure.maps import ScanMaps
from monai_ext.measure.visits import Visit, Visits

_SINCE_FIRST = {
    "change_nl": "change_previous_nl",
    "change_within_repeatability": "change_previous_within_repeatability",
    "cst_change_um": "cst_change_previous_um",
    "cst_change_within_repeatability": "cst_change_previous_within_repeatability",
    "thickness_change_um": "thickness_change_previous_um",
    "shared_area_mm2": "shared_area_previous_mm2",
}
"""The columns of the change since the first visit, each with that of the change since the previous one."""

CHANGE_COLUMNS = (
    *("image", "class", "days", "status", "volume_nl", "cst_um"),
    *_SINCE_FIRST,
    *_SINCE_FIRST.values(),
    *("first_image", "previous_image", "notes"),
)

Record = Mapping[str, Any]
Stored = Callable[[Path], tuple[Record, Path] | None]
"""From a scan to its record and the file of its `ScanMaps`, or to None if it has no result."""


@dataclass(frozen=True)
class Step:
    """One scan in the course of its eye.

    Attributes:
        days: since the first visit, where the visits have dates.
        rows: of `changes.csv`, one for each class.
        first_scan: the scan of the first visit that it is compared with.
        change: since that scan. None at the first visit, and where the two cannot be compared.
        first_bscans: for each B-scan, that scan's at the same place. Empty where `change` is None.
    """

    scan: Path
    visit: Visit
    record: Record
    maps: ScanMaps
    days: int | None
    rows: list[dict[str, Any]]
    notes: list[str]
    first_scan: Path | None
    change: ChangeMaps | None
    first_bscans: list[int | None]


@dataclass(frozen=True)
class Course:
    """One eye, with those of its visits that have a result."""

    subject: str
    laterality: str
    steps: list[Step]


def follow_eyes(visits: Visits, stored: Stored) -> Iterator[Course]:
    """One eye at a time, so that memory does not grow with the study."""
    for listed in visits.by_eye:
        results = []
        for visit in listed:
            if visit.scan and (found := stored(visit.scan)):
                results.append(Result(visit, found[0], ScanMaps.load(found[1])))
        if results:
            yield Course(listed[0].subject, listed[0].laterality, [_step(now, results, listed) for now in results])


def _step(now: Result, results: Sequence[Result], listed: Sequence[Visit]) -> Step:
    visit, record = now.visit, now.record
    assert visit.scan
    is_first = visit.number == 0
    # Another visit never stands in for the first, since the change would then mean something else than in other eyes.
    first = now if is_first else _most_alike(now, [result for result in results if result.visit.number == 0])
    previous = _most_alike(now, [result for result in results if result.visit.number < visit.number])

    missing = Comparison([f"The first visit ({listed[0].label}) has no result, so no change since then is given."])
    since_first = compare(now, first) if first else missing
    if previous is None:
        since_previous = Comparison([])
    else:
        since_previous = since_first if previous is first else compare(now, previous)
    notes = list(dict.fromkeys([*since_first.notes, *since_previous.notes]))
    if previous and previous.visit.number < visit.number - 1:
        notes.append(f"The visit before has no result, so the previous one is {previous.visit.label}.")

    days = (visit.date - listed[0].date).days if visit.date and listed[0].date else None
    shared = {
        "image": str(visit.scan),
        "days": days,
        "status": record["status"],
        "cst_um": record.get("cst_um"),
        "first_image": first and str(first.visit.scan),
        "previous_image": previous and str(previous.visit.scan),
        "notes": " ".join(notes),
    }
    rows = []
    for figures in record["classes"]:
        name = figures["class"]
        row = {"class": name, "volume_nl": figures.get("volume_nl"), **shared}
        of_first, of_previous = (c.of_scan | c.of_classes.get(name, {}) for c in (since_first, since_previous))
        for column, previous_column in _SINCE_FIRST.items():
            is_moot = is_first and column.endswith("repeatability")
            row[column], row[previous_column] = None if is_moot else of_first.get(column), of_previous.get(column)
        rows.append(row)
    change, bscans = (None, []) if is_first else (since_first.maps, since_first.earlier_bscans)
    first_scan = first.visit.scan if first else None
    return Step(visit.scan, visit, record, now.maps, days, rows, notes, first_scan, change, bscans)


def _most_alike(now: Result, candidates: Sequence[Result]) -> Result | None:
    """Of the latest visit among `candidates`, the scan that compares best: a raster, and of the same protocol."""

    def likeness(other: Result) -> tuple[int, bool, bool, bool]:
        same_shape = other.record["shape"] == now.record["shape"]
        return other.visit.number, other.maps.en_face is not None, other.record["status"] == "ok", same_shape

    return max(candidates, key=likeness, default=None)
