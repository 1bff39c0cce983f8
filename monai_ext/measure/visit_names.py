"""The order of visits that have a name and no date: screening, baseline, w4, w12, month 6, final."""

import math
import re
from collections.abc import Sequence

from monai_ext.data.table import letters

_DAYS_PER_UNIT = {
    **dict.fromkeys(("d", "day", "days"), 1),
    **dict.fromkeys(("w", "wk", "wks", "week", "weeks"), 7),
    **dict.fromkeys(("m", "mo", "mth", "month", "months"), 365.25 / 12),
    **dict.fromkeys(("y", "yr", "year", "years"), 365.25),
}
_STAGES = {
    **dict.fromkeys(("screening", "screen", "scr"), -2),
    **dict.fromkeys(("baseline", "bl", "base", "pre", "preop", "pretreatment", "before", "initial"), -1),
    **dict.fromkeys(("post", "postop", "posttreatment", "after", "followup", "fu"), 1),
    **dict.fromkeys(("final", "last", "end", "exit", "eos", "endofstudy"), 2),
}
# A hyphen is a minus in "day -7", but not in "visit-7".
_NUMBER = re.compile(r"((?:(?<!\S)-)?\d+(?:[.,]\d+)?)")

Place = tuple[float, ...]


def places_in_time(names: Sequence[str]) -> list[Place] | None:
    """What the visits of one eye sort by, or None if their names do not tell their order."""
    if len({name.casefold() for name in names}) == 1:
        return [(0,)] * len(names)
    kinds, places = zip(*map(_kind_and_place, names), strict=True)
    if len(set(kinds) - {"stage"}) > 1:
        return None
    return None if any(math.isnan(place[0]) for place in places) else list(places)


def _kind_and_place(name: str) -> tuple[str, Place]:
    """Only places of one kind can be compared, but for a stage of the study, which lies before or after them all."""
    if letters(name) in _STAGES:
        return "stage", (_STAGES[letters(name)], -math.inf)
    parts = _NUMBER.split(name)
    wording, numbers = letters("".join(parts[::2])), [float(number.replace(",", ".")) for number in parts[1::2]]
    if not numbers:
        return wording, (math.nan,)
    if wording in _DAYS_PER_UNIT and len(numbers) == 1:
        days = numbers[0] * _DAYS_PER_UNIT[wording]
        # A day before day 0 lies between the screening and the baseline.
        return "days", (_STAGES["screening"] if days < 0 else 0, days)
    return wording, (0, *numbers)
