"""The change that scanning the same eye again can give by itself. `benchmarks/thickness.py` measures it."""

from typing import Literal

CST_UM = 10.0
VOLUME_NL = 15.0
VOLUME_SHARE = 0.2


def volume_limit(one_nl: float, other_nl: float) -> float:
    """In nL, for a pair of scans with these volumes."""
    return max(VOLUME_NL, VOLUME_SHARE * (one_nl + other_nl) / 2)


def is_within(change: float | None, limit: float) -> Literal["yes", "no"] | None:
    if change is None:
        return None
    return "yes" if abs(change) <= limit else "no"
