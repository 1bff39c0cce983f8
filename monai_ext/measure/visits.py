"""The table of visits: whose eye each scan shows, and when."""

import datetime
import logging
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from monai_ext.data.table import SUBJECT_NAMES, has_value, letters
from monai_ext.errors import UserError, raise_all
from monai_ext.measure.dates import is_date, parse_dates
from monai_ext.measure.eyes import SIDE_NAMES, Eye, parse_sides
from monai_ext.measure.scan_rows import ScanRow, read_scan_rows
from monai_ext.measure.visit_names import places_in_time

logger = logging.getLogger(__name__)

_NAMES = {
    **SUBJECT_NAMES,
    **dict.fromkeys(("participant", "participantid"), "subject"),
    **SIDE_NAMES,
    **dict.fromkeys(("date", "visitdate", "scandate", "examdate", "studydate", "acquisitiondate"), "date"),
    **dict.fromkeys(("visit", "visitid", "visitname", "visitnumber", "visitno", "timepoint"), "visit"),
}

Row = Mapping[str, Any]


@dataclass(frozen=True)
class Visit:
    """One row of the table.

    Attributes:
        scan: None if the row names none of the scans.
        image: as the table has it.
        visit: the visit's name, or empty.
        extra: the cells of the table's further columns, by their headings.
        number: counts the eye's visits from 0. Scans of the same visit share it.
    """

    scan: Path | None
    image: str
    subject: str
    eye: Eye
    date: datetime.date | None
    visit: str
    extra: Mapping[str, str]
    number: int = 0

    @property
    def laterality(self) -> str:
        return str(self.eye.laterality)

    @property
    def label(self) -> str:
        """What a page calls this visit."""
        return self.visit or str(self.date)


@dataclass(frozen=True)
class Visits:
    """A study. Without arguments, it is the empty one of a prediction that was given no table.

    Attributes:
        by_eye: the visits of each eye in their order, the eyes sorted by subject.
        by_scan: those that have a scan.
        columns: what the table adds to each output table.
    """

    by_eye: Sequence[Sequence[Visit]] = ()
    by_scan: Mapping[Path, Visit] = field(default_factory=dict)
    columns: Sequence[str] = ()

    def __bool__(self) -> bool:
        return bool(self.by_eye)

    @property
    def eyes(self) -> dict[Path, Eye]:
        return {scan: visit.eye for scan, visit in self.by_scan.items()}

    def cells(self, scan: Path) -> dict[str, Any]:
        """Of a scan's row, by column. Empty for a scan without a row."""
        if visit := self.by_scan.get(scan):
            date = visit.date and visit.date.isoformat()
            known = {"subject": visit.subject, "laterality": visit.laterality, "date": date, "visit": visit.visit}
            return {**known, **visit.extra}
        return {}

    def join(self, columns: Sequence[str], rows: Iterable[Row]) -> tuple[list[str], Iterator[Row]]:
        """An output table with the study's columns after its first, `image`.

        A further column that has the name of one of the table's own gets `visits_` in front.
        """
        if not self:
            return list(columns), iter(rows)
        renamed = {}
        for column in self.columns:
            name = column
            while column != "laterality" and (name in columns or (name != column and name in self.columns)):
                name = f"visits_{name}"
            renamed[column] = name

        def joined(row: Row) -> Row:
            cells = self.cells(Path(row["image"]))
            # The laterality that the sectors were named by stays.
            if row.get("laterality"):
                cells["laterality"] = row["laterality"]
            return {**row, **{name: cells.get(column) for column, name in renamed.items()}}

        return list(dict.fromkeys([columns[0], *renamed.values(), *columns])), map(joined, rows)


def read_visits(table: str | Path | None, scans: Sequence[Path]) -> Visits:
    """Read a table with `image`, `subject`, `laterality`, and `date` or `visit`. `scans` are absolute paths."""
    if table is None:
        return Visits()
    rows = read_scan_rows(Path(table), _NAMES, ("subject", "laterality"), scans)
    # A line below the table, such as a total, names neither a scan nor an eye.
    rows = [row for row in rows if row.scan or has_value(row.cells["laterality"])]
    if not any(row.scan for row in rows):
        raise UserError(f"{table}: no row names any of the scans. Put their file names under image.")
    when = [column for column in ("date", "visit") if column in rows[0].cells]
    if not when:
        raise UserError(f"{table}: no column is named date or visit. Add one, so that the visits can be ordered.")

    by_eye = [_in_order(visits, table) for visits in _by_eye(_parse_rows(rows))]
    by_scan = {visit.scan: visit for visits in by_eye for visit in visits if visit.scan}
    if unlisted := [scan for scan in scans if scan not in by_scan]:
        logger.warning("%s has no row for %d of the scans, such as %s.", table, len(unlisted), unlisted[0])
    if unmatched := [row for row in rows if row.scan is None]:
        first = f"{unmatched[0].where}: {unmatched[0].cells['image'] or 'an empty cell'}"
        logger.warning("%s is none of the scans. %d rows name no scan, and count as missed.", first, len(unmatched))
    return Visits(by_eye, by_scan, ["subject", "laterality", *when, *rows[0].further])


def _parse_rows(rows: Sequence[ScanRow]) -> list[Visit]:
    """A visit for each row, but for a row that merely repeats another."""
    dated = {row.where: row.cells["date"] for row in rows if has_value(row.cells.get("date", ""))}
    if not dated and all(is_date(row.cells.get("visit", "")) for row in rows):
        dated = {row.where: row.cells["visit"] for row in rows}
    dates = parse_dates(dated)
    visits: dict[Path | str, Visit] = {}
    problems = []
    for row in rows:
        try:
            visit = _parse_row(row, dates.get(row.where))
        except UserError as error:
            problems.append(str(error))
            continue
        earlier = visits.setdefault(row.scan or row.where, visit)
        if replace(earlier, image=visit.image) != visit:
            problems.append(f"{row.where}: {visit.image} has an earlier row with other values. Keep one of them.")
    raise_all(problems)
    return list(visits.values())


def _parse_row(row: ScanRow, date: datetime.date | None) -> Visit:
    cells = row.cells
    name = cells["visit"] if has_value(cells.get("visit", "")) else ""
    for column, value in (("subject", cells["subject"]), ("date or visit", date or name)):
        if not value:
            raise UserError(f"{row.where}: the {column} is empty. Fill in every row, also below a merged cell.")
    eye = Eye(**parse_sides([cells["laterality"], cells.get("first_bscan", "")], row.where))
    if not eye.laterality:
        raise UserError(f"{row.where}: the laterality is empty. Give OD (right eye) or OS (left eye).")
    return Visit(row.scan, cells["image"], cells["subject"], eye, date, name, row.further)


def _by_eye(visits: Iterable[Visit]) -> list[list[Visit]]:
    """Subjects are the same whatever their letter case, and are spelled as in their first row."""
    spellings: dict[str, str] = {}
    eyes = defaultdict(list)
    for visit in visits:
        words = unicodedata.normalize("NFKC", visit.subject).replace("\0", "").casefold().split()
        subject = spellings.setdefault(" ".join(words), visit.subject)
        eyes[subject, visit.laterality].append(replace(visit, subject=subject))
    return [eyes[eye] for eye in sorted(eyes, key=lambda eye: (_naturally(eye[0]), eye))]


def _naturally(text: str) -> list[str | int]:
    """P2 before P10."""
    return [int(part) if index % 2 else letters(part) for index, part in enumerate(re.split(r"(\d{1,18})", text))]


def _in_order(visits: Sequence[Visit], table: str | Path) -> list[Visit]:
    """One eye's visits by date, and by name within a day or without dates."""
    names = [visit.visit for visit in visits]
    by_name = places_in_time(names) if all(names) else None
    places: Sequence[Any]
    if all(visit.date for visit in visits):
        places = list(zip([visit.date for visit in visits], by_name or [()] * len(visits), strict=True))
    elif by_name:
        places = by_name
    else:
        labels = ", ".join(dict.fromkeys(visit.label for visit in visits))
        raise UserError(
            f"{table}: the order of the visits of {visits[0].subject} {visits[0].laterality} is not clear ({labels}). "
            "Give each a date, or number them alike, such as w0, w4, w12."
        )
    numbers = {place: number for number, place in enumerate(sorted(set(places)))}
    numbered = [replace(visit, number=numbers[place]) for visit, place in zip(visits, places, strict=True)]
    return sorted(numbered, key=lambda visit: (visit.number, str(visit.scan)))
