"""How long a run trained, from its `history.csv`."""

import csv
from pathlib import Path


def training_minutes(history: Path) -> float | None:
    """The time of all steps and validations, or None for a run that began before its history recorded that."""
    with history.open(encoding="utf-8-sig", newline="") as table:
        seconds = [row.get("elapsed") for row in csv.DictReader(table)]
    return float(seconds[-1] or 0) / 60 if seconds and all(seconds) else None
