"""The numbers behind the page's plots, which the template draws as SVG."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from monai_ext.study.comparison import Row


def project(embeddings: Mapping[str, Sequence[Sequence[float]]]) -> dict[str, Any]:
    """The first two principal components of all domains' vectors together.

    Returns:
        `points`, (x, y) by domain, scaled alike on both axes to lie from -1 to 1, and `explained`, their share of the
        variance.
    """
    vectors = np.nan_to_num(np.concatenate(list(embeddings.values())))
    left, singular, _ = np.linalg.svd(vectors - vectors.mean(axis=0), full_matrices=False)
    points = np.pad(left * singular, [(0, 0), (0, 2)])[:, :2]
    points -= (points.max(axis=0) + points.min(axis=0)) / 2
    points /= np.abs(points).max() or 1
    parts = np.split(points, np.cumsum([len(rows) for rows in embeddings.values()])[:-1])
    return {
        "points": {domain: part.tolist() for domain, part in zip(embeddings, parts, strict=True)},
        "explained": float((singular[:2] ** 2).sum() / ((singular**2).sum() or 1)),
    }


def label_curves(rows: Sequence[Row]) -> dict[str, Any] | None:
    """Dice over the label share, from the headline rows of one domain. None unless a recipe ran on fewer labels.

    Returns:
        `lines`, each recipe's rows by rising share; `bounds`, the rows of recipes that use target labels; the `shares`;
        and the `ticks` of a Dice axis that holds them all.
    """
    rows = sorted((row for row in rows if row["dice"] is not None), key=lambda row: row["label_share"])
    varied = sorted({row["recipe"] for row in rows if row["label_share"] < 1})
    if not varied:
        return None
    drawn = [row for row in rows if row["recipe"] in varied or row["uses_target_labels"]]
    ends = [row["dice"] + sign * (row["dice_sd"] or 0) for row in drawn for sign in (-1, 1)]
    low = math.floor(10 * min(ends))
    return {
        "lines": {recipe: [row for row in drawn if row["recipe"] == recipe] for recipe in varied},
        "bounds": [row for row in drawn if row["uses_target_labels"]],
        "shares": {row["label_share"]: row["labelled_subjects"] for row in drawn if row["recipe"] in varied},
        "ticks": [tenth / 10 for tenth in range(low, max(math.ceil(10 * max(ends)), low + 1) + 1)],
    }
