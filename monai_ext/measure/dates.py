"""Dates as people and spreadsheets write them. The order of day and month is never guessed."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, datetime, timedelta

from monai_ext.errors import UserError, raise_all

_TIME = re.compile(r"[T\s,]+\d{1,2}:\d\d.*$")
_ORDINAL_OR_WEEKDAY = re.compile(r"(?<=\d)(st|nd|rd|th)\b|^(mon|tue|wed|thu|fri|sat|sun)[a-z]*", re.IGNORECASE)
_SPREADSHEET_DAY_ZERO = date(1899, 12, 30)
_SPREADSHEET_DAYS = range(30_000, 80_000)
_YEARS = range(1980, 2120)
_FIX = "Write dates as year-month-day, such as 2024-02-01."

_ORDERS = ("day first", "month first", "year first")
_PLAIN_FORMATS = ("%Y %m %d", "%d %b %Y", "%d %b %y", "%b %d %Y", "%b %d %y", "%Y %b %d")


def parse_dates(cells: Mapping[str, str]) -> dict[str, date]:
    """The date in each cell of one column, by the cell's place, which messages name.

    01/02/2024 is read only if another cell, such as 13/02/2024, settles whether the day or the month comes first.
    """
    readings = {where: _readings(text) for where, text in cells.items()}
    raise_all([f"{where}: {cells[where]!r} is no date. {_FIX}" for where, found in readings.items() if not found])
    orders = list(_ORDERS)
    for where, found in readings.items():
        orders = [order for order in orders if order in found]
        if not orders:
            raise UserError(f"{where}: {cells[where]} has its day and month in another order than a date above. {_FIX}")
    for where, found in readings.items():
        if len(meant := sorted({found[order] for order in orders})) > 1:
            either = " or ".join(f"{day.day} {day:%B %Y}" for day in meant)
            raise UserError(f"{where}: the date {cells[where]} is ambiguous: it may be {either}. {_FIX}")
    return {where: found[orders[0]] for where, found in readings.items()}


def is_date(text: str) -> bool:
    """Whether the text is written like a date, and not merely a number that could be one."""
    return not text.isdigit() and bool(_readings(text))


def _readings(text: str) -> dict[str, date]:
    """What the text means under each order that can read it."""
    text = _ORDINAL_OR_WEEKDAY.sub("", _TIME.sub("", text))
    if re.fullmatch(r"\d{5}([.,]\d+)?", text) and int(text[:5]) in _SPREADSHEET_DAYS:
        return dict.fromkeys(_ORDERS, _SPREADSHEET_DAY_ZERO + timedelta(days=int(text[:5])))
    if re.fullmatch(r"\d{8}", text):
        text = f"{text[:4]}-{text[4:6]}-{text[6:]}"
    # A month's name counts by its first three letters.
    words = " ".join(word if word.isdigit() else word[:3] for word in re.findall(r"\d+|[a-zA-Z]+", text))
    if plain := _parse(words, *_PLAIN_FORMATS):
        return dict.fromkeys(_ORDERS, plain)
    found = {"day first": _parse(words, "%d %m %Y", "%d %m %y")}
    # Wherever dates are written with dots, the day comes first.
    if "." not in text or not found["day first"]:
        found["month first"] = _parse(words, "%m %d %Y", "%m %d %y")
    if "-" in text:
        found["year first"] = _parse(words, "%y %m %d")
    return {order: day for order, day in found.items() if day}


def _parse(words: str, *formats: str) -> date | None:
    for pattern in formats:
        with suppress(ValueError):
            if (day := datetime.strptime(words, pattern).date()).year in _YEARS:
                return day
    return None
