"""Lengths as headers name them."""

_MICRONS = ("um", "\N{MICRO SIGN}m", "\N{GREEK SMALL LETTER MU}m", r"\u00b5m", "micron", "micrometer", "micrometre")
_MM_PER_UNIT = {
    **dict.fromkeys(_MICRONS, 1e-3),
    **dict.fromkeys(("mm", "millimeter", "millimetre"), 1.0),
    **dict.fromkeys(("m", "meter", "metre"), 1000.0),
    "cm": 10.0,
    "nm": 1e-6,
}


def mm_per_unit(name: str | None) -> float | None:
    """None for what is no metric length, such as pixels or inches."""
    return _MM_PER_UNIT.get((name or "").lower().removesuffix("s"))
