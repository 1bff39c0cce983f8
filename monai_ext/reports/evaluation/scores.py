"""The figures of an evaluation, by B-scan, volume and domain. What is undefined is None, as JSON has no NaN."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from monai_ext.metrics import GraderComparison, Interval, Overlap, mean_interval, ratio_interval
from monai_ext.volume import NL_PER_MM3

Row = dict[str, Any]

_UNITS = ("nl", "mm2")


@dataclass(frozen=True)
class ScoredVolume:
    """All that is kept of a volume: some numbers for each B-scan and class.

    Attributes:
        graded: the indices of the graded B-scans.
        counts: in voxels, (B-scan, foreground class).
        graders: None without further graders.
        pixel_area: in mm2.
        widths: of each B-scan in mm, or None where the scan has no volume.
        ungraded_classes: the names of those that its label does not mark. They get no figures.
    """

    image: str
    subject: str
    domain: str
    graded: np.ndarray
    counts: Overlap
    graders: GraderComparison | None
    pixel_area: float
    widths: np.ndarray | None
    ungraded_classes: tuple[str, ...] = ()

    @property
    def identity(self) -> Row:
        return {"image": self.image, "subject": self.subject, "domain": self.domain}

    @property
    def voxel_nl(self) -> np.ndarray:
        """The volume of a voxel of each B-scan; NaN where the scan has none."""
        widths = np.full(len(self.counts.tp), np.nan) if self.widths is None else self.widths
        return NL_PER_MM3 * self.pixel_area * widths


def bscan_rows(scan: ScoredVolume, names: Sequence[str]) -> Iterator[Row]:
    """A row for each graded B-scan and graded foreground class."""
    voxel_nl = scan.voxel_nl
    for index in scan.graded:
        for column, name in enumerate(names):
            if name in scan.ungraded_classes:
                continue
            counts = scan.counts[index, column]
            row = {
                **scan.identity,
                "bscan": int(index),
                "class": name,
                **_scores(counts),
                **_sizes(counts.scaled(voxel_nl[index]), "nl"),
                **_sizes(counts.scaled(scan.pixel_area), "mm2"),
            }
            if scan.graders and scan.graders.cases[index, column]:
                row["within_dice"] = int(scan.graders.within_dice[index, column])
                row["within_uvd"] = int(scan.graders.within_uvd[index, column])
            yield row


def volume_summary(scan: ScoredVolume, names: Sequence[str]) -> Row:
    """The figures of each class, and as `dice` the mean over the classes that the truth holds."""
    total = scan.counts.sum(0)
    held = total.dice[total.truth > 0]
    classes = {name: _volume_class(scan, column) for column, name in enumerate(names)}
    return {
        **scan.identity,
        "bscans": len(scan.counts.tp),
        "graded_bscans": len(scan.graded),
        "dice": float(held.mean()) if len(held) else None,
        "classes": classes | {name: dict.fromkeys(classes[name]) for name in scan.ungraded_classes},
    }


def domain_summary(volumes: Sequence[Row], names: Sequence[str]) -> Row:
    """Combine the `volume_summary` of each of a domain's graded volumes."""
    subjects = [volume["subject"] for volume in volumes]
    classes = {name: [volume["classes"][name] for volume in volumes] for name in names}
    return {
        "volumes": len(volumes),
        "subjects": len(set(subjects)),
        "graded_bscans": sum(volume["graded_bscans"] for volume in volumes),
        **_bounded("dice", mean_interval([volume["dice"] for volume in volumes], subjects)),
        **_within([row for rows in classes.values() for row in rows], subjects * len(names)),
        "classes": {name: _domain_class(rows, subjects) for name, rows in classes.items()},
    }


def _volume_class(scan: ScoredVolume, column: int) -> Row:
    # Areas stand in for volumes only where there are none, since a sum of areas grows with the number of B-scans.
    area = scan.pixel_area if scan.widths is None else math.nan
    sizes: dict[str, np.ndarray | float] = {"nl": scan.voxel_nl, "mm2": area}
    counts = scan.counts[:, column]
    row = _scores(counts.sum())
    for unit, size in sizes.items():
        row |= _sizes(counts.scaled(size).sum(), unit)
    if scan.graders and scan.graders.cases[:, column].any():
        row["grader_cases"] = int(scan.graders.cases[:, column].sum())
        row["within_dice_cases"] = int(scan.graders.within_dice[:, column].sum())
        row["within_uvd_cases"] = int(scan.graders.within_uvd[:, column].sum())
        for pair, overlap in {"grader_grader": scan.graders.graders, "model_grader": scan.graders.model}.items():
            row[f"{pair}_dice"] = _number(overlap[:, column].sum().dice)
            for unit, size in sizes.items():
                row[f"{pair}_uvd_{unit}"] = _number(overlap[:, column].scaled(size).sum().uvd)
    return row


def _domain_class(rows: Sequence[Row], subjects: Sequence[str]) -> Row:
    def column(key: str) -> np.ndarray:
        return np.array([row.get(key) for row in rows], float)

    def mean(key: str, where: np.ndarray | bool = True) -> Interval:
        return mean_interval(np.where(where, column(key), np.nan), subjects)

    counts = Overlap(column("tp"), column("fp"), column("fn"))
    # Where a class is not graded, its counts are NaN: the truth neither holds it nor is empty.
    held, empty = counts.truth > 0, counts.truth == 0
    row: Row = {
        "volumes_with_class": int(held.sum()),
        **_bounded("dice", mean("dice", held)),
        **_bounded("pooled_dice", ratio_interval(2 * counts.tp, counts.truth + counts.predicted, subjects)),
        **{key: int(np.nansum(column(key))) for key in ("tp", "fp", "fn")},
        "empty_volumes": int(empty.sum()),
        "empty_volumes_with_fp": int((empty & (counts.fp > 0)).sum()),
    }
    for unit in _UNITS:
        row |= _bounded(f"uvd_{unit}", mean(f"uvd_{unit}"))
        row[f"empty_fp_{unit}"] = _number(mean(f"fp_{unit}", empty).estimate)
    if within := _within(rows, subjects):
        row |= within
        # As for the headline, only volumes in which a grader marks the class have a say in the mean Dice.
        marked = ~np.isnan(column("grader_grader_dice"))
        for pair in ("grader_grader", "model_grader"):
            row[f"{pair}_dice"] = _number(mean(f"{pair}_dice", marked).estimate)
            row |= {f"{pair}_uvd_{unit}": _number(mean(f"{pair}_uvd_{unit}").estimate) for unit in _UNITS}
    return row


def _within(rows: Sequence[Row], subjects: Sequence[str]) -> Row:
    """The share of cases within inter-grader variability; nothing where there is no case."""
    cases = [row.get("grader_cases", 0) for row in rows]
    if not any(cases):
        return {}
    shares: Row = {"grader_cases": sum(cases)}
    for key in ("within_dice", "within_uvd"):
        shares |= _bounded(key, ratio_interval([row.get(f"{key}_cases") for row in rows], cases, subjects))
    return shares


def _scores(counts: Overlap) -> Row:
    return {"dice": _number(counts.dice), "tp": int(counts.tp), "fp": int(counts.fp), "fn": int(counts.fn)}


def _sizes(sizes: Overlap, unit: str) -> Row:
    return {f"{key}_{unit}": _number(getattr(sizes, key)) for key in ("truth", "predicted", "fp", "uvd")}


def _bounded(key: str, interval: Interval) -> Row:
    return {key: _number(interval.estimate), f"{key}_low": _number(interval.low), f"{key}_high": _number(interval.high)}


def _number(value: np.ndarray | float) -> float | None:
    return None if math.isnan(value) else float(value)
