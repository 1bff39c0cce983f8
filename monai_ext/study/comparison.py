"""Combining the seeds of a recipe, and comparing recipes on the same scans. What is undefined is None."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Any

import numpy as np

from monai_ext.metrics import Interval, mean_interval, paired_interval
from monai_ext.study.plan import Run
from monai_ext.study.results import Result

Row = dict[str, Any]

ALL = "all classes"
BY_VOLUME = ("dice", "uvd_nl", "uvd_mm2")
"""The metrics that are means over volumes, and so have intervals."""
AGAINST_GRADERS = ("within_dice", "within_uvd", "model_grader_dice", "grader_grader_dice")
METRICS = (*BY_VOLUME, "pooled_dice", *AGAINST_GRADERS)


def class_names(result: Result) -> list[str]:
    """The classes, led by `ALL` if there are several. The first is the headline."""
    names = result.summary["classes"]
    return [ALL, *names] if len(names) > 1 else list(names)


def figure(summary: Row, class_name: str, metric: str) -> float | None:
    """A metric from the summary of a domain or volume. Over `ALL` classes, UVD is the sum and pooled Dice the mean."""
    if class_name != ALL:
        return summary["classes"][class_name].get(metric)
    if metric in summary:
        return summary[metric]
    rows = summary["classes"].values()
    if metric == "pooled_dice":
        return _mean(row[metric] for row in rows if row["volumes_with_class"])
    values = [row.get(metric) for row in rows]
    if metric.startswith("uvd"):
        return None if None in values else sum(values)
    return _mean(values)


@dataclass(frozen=True)
class Group:
    """The seeds of one recipe at one share of the labels. All groups of a study scored the same list of volumes."""

    results: Sequence[Result]

    @property
    def run(self) -> Run:
        return self.results[0].run

    @property
    def minutes(self) -> float | None:
        return _mean(result.minutes for result in self.results)

    def by_seed(self, domain: str, class_name: str, metric: str) -> list[float]:
        values = (figure(result.summary["domains"][domain], class_name, metric) for result in self.results)
        return [value for value in values if value is not None]

    def by_volume(self, domain: str, class_name: str, metric: str) -> np.ndarray:
        """Each volume's mean over the seeds. Dice is NaN where the truth lacks the class, as for the headline."""

        def score(volume: Row) -> float | None:
            counts = volume["classes"].get(class_name)
            absent = metric == "dice" and counts and not counts["tp"] + counts["fn"]
            return None if absent else figure(volume, class_name, metric)

        return np.array([list(map(score, _volumes(result, domain))) for result in self.results], float).mean(axis=0)

    def subjects(self, domain: str) -> list[str]:
        return [volume["subject"] for volume in _volumes(self.results[0], domain)]

    def lead_over(self, other: "Group", domain: str, class_name: str, metric: str) -> Interval:
        scores = [group.by_volume(domain, class_name, metric) for group in (self, other)]
        return paired_interval(scores[0], scores[1], self.subjects(domain))


def group_results(results: Iterable[Result]) -> list[Group]:
    """By share, largest first, and then by recipe."""
    groups: dict[tuple[float, str], list[Result]] = {}
    for result in sorted(results, key=lambda result: (-result.run.share, result.run.recipe, result.run.seed)):
        groups.setdefault((result.run.share, result.run.recipe), []).append(result)
    return [Group(seeds) for seeds in groups.values()]


def comparison_rows(groups: Sequence[Group], roles: dict[str, str], reference: str) -> Iterator[Row]:
    """A row for each group, domain and class. Differences are from the `reference` recipe at the same share."""
    references = {group.run.share: group for group in groups if group.run.recipe == reference}
    for group in groups:
        other = None if group.run.recipe == reference else references.get(group.run.share)
        for domain, role in roles.items():
            for name in class_names(group.results[0]):
                row = _identity(group.run, domain, role, name) | {"seeds": len(group.results), "minutes": group.minutes}
                for metric in METRICS:
                    figures = _figures(group, other, domain, name, metric)
                    row |= {metric + suffix: value for suffix, value in figures.items()}
                yield row


def run_rows(result: Result, roles: dict[str, str]) -> Iterator[Row]:
    """A row for each domain and class of one run."""
    for domain, role in roles.items():
        for name in class_names(result):
            row = _identity(result.run, domain, role, name) | {"seed": result.run.seed, "minutes": result.minutes}
            yield row | {metric: figure(result.summary["domains"][domain], name, metric) for metric in METRICS}


def _figures(group: Group, other: Group | None, domain: str, class_name: str, metric: str) -> Row:
    """The figures of one metric, by the suffixes of their columns."""
    key = domain, class_name, metric
    ours, theirs = group.by_seed(*key), other.by_seed(*key) if other else []
    row = {"": _mean(ours), "_sd": stdev(ours) if len(ours) > 1 else None}
    if metric not in AGAINST_GRADERS:
        row["_difference"] = fmean(ours) - fmean(theirs) if ours and theirs else None
    if metric in BY_VOLUME:
        row |= _bounds("_difference", group.lead_over(other, *key) if other else None)
        row |= _bounds("", mean_interval(group.by_volume(*key), group.subjects(domain)))
    return row


def _bounds(prefix: str, interval: Interval | None) -> Row:
    low, high = (None, None) if interval is None or math.isnan(interval.low) else (interval.low, interval.high)
    return {f"{prefix}_low": low, f"{prefix}_high": high}


def _identity(run: Run, domain: str, role: str, class_name: str) -> Row:
    trained = {"recipe": run.recipe, "label_share": run.share, "labelled_subjects": run.subjects}
    return trained | {"uses_target_labels": run.uses_target_labels, "domain": domain, "role": role, "class": class_name}


def _volumes(result: Result, domain: str) -> list[Row]:
    return [volume for volume in result.summary["volumes"] if volume["domain"] == domain]


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None
