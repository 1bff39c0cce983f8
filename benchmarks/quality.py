"""`python -m benchmarks.quality REAL` prints the tables of docs/quality.md.

REAL holds the real scans of docs/results.md: their three data lists, and `screening/`.
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

import monai_ext
from benchmarks import faults
from monai_ext.anatomy.survey import survey
from monai_ext.classes import IGNORE
from monai_ext.data.cases import read_classes
from monai_ext.data.datalist import load_datalist
from monai_ext.data.entries import DataList, Entry
from monai_ext.engines import Prediction
from monai_ext.errors import UserError
from monai_ext.io import read_volume
from monai_ext.volume import Volume

Row = dict[str, Any]

OFF = 0.25
LEAST_FLUID_MM2 = 0.02
"""Summed over the B-scans. Scans with less are not degraded, as a speck would put them off by any share."""
POOR_DICE = 0.5


class Trial:
    """Predicts real scans, as they are and degraded.

    Args:
        exploring: use the scans that the thresholds were chosen on, rather than those that were kept for the figures.
    """

    def __init__(self, real: Path, model: Path | None, *, exploring: bool) -> None:
        self.real, self.exploring, self.predictor = real, exploring, monai_ext.load(model, device="cpu")
        self.scans: list[Row] = []
        self.degraded: list[Row] = []
        self.bscans: list[Row] = []

    def run(self) -> None:
        for folder in sorted((self.real / "screening").iterdir()):
            for path in sorted(folder.iterdir())[0 if self.exploring else 1 :: 2]:
                self.scans.append({"set": "Screening", **_row(self._predict(read_volume(path)))})
        rng = np.random.default_rng(0)
        for name, datalist, entry in self._labelled():
            volume = read_volume(entry.image, entry.spacing)
            clean = self._predict(volume)
            self.scans.append({"set": name, **_row(clean)})
            if clean is None:
                continue
            self.bscans += [{"set": name, **row} for row in _scores(clean, entry, datalist)]
            if name != "Outlines" and volume.voxels.shape[2] <= 11 and _fluid_mm2(clean) >= LEAST_FLUID_MM2:
                for fault in faults.EXPORTS + faults.LOSSES:
                    result = self._predict(replace(volume, voxels=fault(volume.voxels.T, rng).T))
                    error = None if result is None else _fluid_mm2(result) / _fluid_mm2(clean) - 1
                    self.degraded.append({"fault": fault.__name__, "error": error, **_row(result)})

    def _labelled(self) -> Iterator[tuple[str, DataList, Entry]]:
        for file in ("spectralis_to_cirrus", "cirrus_to_spectralis", "outlines"):
            datalist = load_datalist(self.real / f"{file}.json")
            if self.exploring:
                entries = datalist.validation + datalist.training[:: 3 if file == "outlines" else 2]
            else:  # both directions have the same test scans
                entries = () if file == "cirrus_to_spectralis" else datalist.test
            for entry in entries:
                yield "Outlines" if file == "outlines" else entry.domain.capitalize(), datalist, entry

    def _predict(self, volume: Volume) -> Prediction | None:
        try:
            return self.predictor.run(survey(volume))
        except UserError:
            return None


def _row(prediction: Prediction | None) -> Row:
    if prediction is None:
        return {"status": "failed", "reasons": ["refused"]}
    return {"status": prediction.status, "reasons": prediction.reasons, **prediction.quality}


def _fluid_mm2(prediction: Prediction) -> float:
    """IRF and SRF in the mask, whether or not the figure is withheld. It is proportional to the volume."""
    return float(prediction.measurements.areas[:2].sum())


def _scores(prediction: Prediction, entry: Entry, datalist: DataList) -> Iterator[Row]:
    """Dice over the graded classes, doubt and predicted size, for each B-scan whose label holds a lesion."""
    label = read_classes(entry.label, prediction.volume, datalist)
    for truth, mask, doubt in zip(label.T, prediction.mask.T, prediction.doubt, strict=True):
        graded = truth != IGNORE
        true, found = graded & (truth > 0), graded & (mask > 0) & (mask < len(datalist.classes))
        if true.any():
            dice = 2 * np.sum(true & (mask == truth)) / (true.sum() + found.sum())
            yield {"dice": dice, "doubt": doubt, "size": found.sum() * np.prod(prediction.volume.spacing[:2])}


def status_table(scans: list[Row]) -> Iterator[list[Any]]:
    yield ["Scans as they are", "Count", "`ok`", "Reasons"]
    for name, rows in _groups(scans, "set"):
        reasons = Counter(reason for row in rows for reason in row["reasons"])
        listed = ", ".join(f"{reason} {count}" for reason, count in reasons.most_common())
        yield [name, len(rows), f"{np.mean([row['status'] == 'ok' for row in rows]):.0%}", listed]


def fault_table(degraded: list[Row]) -> Iterator[list[Any]]:
    yield ["Fault", "Scans", "Refused", "Within 10%", "Off by over 25%", "Of those, `ok`"]
    for name, rows in _groups(degraded, "fault"):
        given = [row for row in rows if row["error"] is not None]
        off = [row for row in given if abs(row["error"]) > OFF]
        close, missed = sum(abs(row["error"]) <= 0.1 for row in given), sum(row["status"] == "ok" for row in off)
        yield [name.replace("_", " ").capitalize(), len(rows), len(rows) - len(given), close, len(off), missed]


def doubt_table(bscans: list[Row]) -> Iterator[list[Any]]:
    yield ["B-scans", "Count", "Poor", "AUC: doubt", "AUC: size", "Rho: doubt", "Rho: size", "Rho: doubt, size held"]
    for name, rows in _groups(bscans, "set"):
        dice, doubt, size = (np.array([row[key] for row in rows]) for key in ("dice", "doubt", "size"))
        poor = dice < POOR_DICE
        areas = [stats.mannwhitneyu(one[poor], one[~poor])[0] / (poor.sum() * np.sum(~poor)) for one in (doubt, -size)]
        rho = stats.spearmanr(np.stack([-dice, doubt, -size], 1))[0]
        held = (rho[0, 1] - rho[0, 2] * rho[1, 2]) / np.sqrt((1 - rho[0, 2] ** 2) * (1 - rho[1, 2] ** 2))
        yield [name, len(rows), poor.sum(), *(f"{value:.2f}" for value in (*areas, rho[0, 1], rho[0, 2], held))]


def _groups(rows: list[Row], key: str) -> Iterator[tuple[str, list[Row]]]:
    for name in dict.fromkeys(row[key] for row in rows):
        yield name, [row for row in rows if row[key] == name]
    yield "All", rows


def print_tables(trial: Trial) -> None:
    for header, *rows in (status_table(trial.scans), fault_table(trial.degraded), doubt_table(trial.bscans)):
        print("| " + " | ".join(header) + " |\n|" + "---|" * len(header))
        print("".join("| " + " | ".join(map(str, row)) + " |\n" for row in rows))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.quality", description=__doc__)
    parser.add_argument("real", type=Path, metavar="REAL")
    parser.add_argument("--model", type=Path, metavar="RUN", help="default: the starter model")
    parser.add_argument("--exploring", action="store_true", help="the scans that the thresholds were chosen on")
    arguments = parser.parse_args()
    trial = Trial(arguments.real, arguments.model, exploring=arguments.exploring)
    trial.run()
    print_tables(trial)


if __name__ == "__main__":
    main()
