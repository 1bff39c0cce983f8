"""How long a run trained, from its `history.csv`."""

import csv
from pathlib import Path

import numpy as np
from scipy.ndimage import median_filter

PAUSE_FACTOR = 3


def training_minutes(history: Path) -> float | None:
    """The wall-clock time of all steps and validations, or None if the history is too short to tell.

    A run may have been stopped or suspended between two rows. So a stretch that took over three times as long as its
    neighbours counts as they do. Neighbours, because steps cost more in some phases of a run than in others.
    """
    with history.open(encoding="utf-8", newline="") as table:
        step, time = np.array([(row["step"], row["time"]) for row in csv.DictReader(table)], float).T
    steps, seconds = np.diff(step), np.diff(time)
    trained = steps > 0
    if not trained.any():
        return None
    rates = _without_pauses(seconds[trained] / steps[trained])
    # No row marks the start, so the first steps count as the next ones do.
    return float(step[0] * rates[0] + rates @ steps[trained] + _without_pauses(seconds[~trained]).sum()) / 60


def _without_pauses(seconds: np.ndarray) -> np.ndarray:
    usual = median_filter(seconds, size=5, mode="reflect")
    return np.where((seconds < 0) | (seconds > PAUSE_FACTOR * usual), usual, seconds)
