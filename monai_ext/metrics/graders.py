"""Whether a model differs from the graders by less than they differ from each other."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from monai_ext.classes import IGNORE
from monai_ext.metrics.overlap import Overlap, count_overlap, graded_bscans


@dataclass(frozen=True)
class GraderComparison:
    """Every array has the shape (B-scan, foreground class).

    Attributes:
        cases: where at least two graders graded the B-scan, and one of them or the model marks the class.
        within_dice, within_uvd: the cases in which the model is within inter-grader variability.
        graders: counts between two graders, as the mean over all pairs.
        model: counts between the model and a grader, as the mean over the graders.
    """

    cases: np.ndarray
    within_dice: np.ndarray
    within_uvd: np.ndarray
    graders: Overlap
    model: Overlap


def compare_graders(prediction: np.ndarray, labels: Sequence[np.ndarray], num_classes: int) -> GraderComparison:
    """The inter-grader analysis of Gomariz et al. (2022), with a B-scan as its image.

    The model is within inter-grader variability if its metric against any grader beats that of at least one pair of
    graders. A tie is not enough, unless the model matches a grader exactly. Two empty masks have a Dice of 1 here.

    A B-scan is compared among the graders who graded it, on the voxels that all of them graded, so that every pair is
    scored on the same region.

    Args:
        prediction: class indices, (A-scan, depth, B-scan). It is read only on B-scans that `labels[0]` grades.
        labels: one for each grader, of the same shape; they may hold `IGNORE`.
        num_classes: with the background.
    """
    shape = (prediction.shape[2], num_classes - 1)
    cases, within_dice, within_uvd = np.zeros((3, *shape), bool)
    grader_counts, model_counts = np.zeros((2, 3, *shape))
    for index in graded_bscans(labels[0]) if len(labels) > 1 else ():
        masks = np.stack([mask[..., index].T.ravel() for mask in (prediction, *labels)])
        masks = masks[masks.min(axis=1) != IGNORE]
        if len(masks) < 3:
            continue
        highest = masks.max(axis=0)
        guess, *answers = masks[:, (highest != 0) & (highest != IGNORE), None]
        graders = _count_pairs(combinations(answers, 2), num_classes)
        model = _count_pairs(((guess, answer) for answer in answers), num_classes)

        cases[index] = (model.truth + model.fp).any(axis=0)
        exact = model.uvd.min(axis=0) == 0
        better_dice = np.nan_to_num(model.dice, nan=1).max(axis=0) > np.nan_to_num(graders.dice, nan=1).min(axis=0)
        better_uvd = model.uvd.min(axis=0) < graders.uvd.max(axis=0)
        within_dice[index] = cases[index] & (exact | better_dice)
        within_uvd[index] = cases[index] & (exact | better_uvd)
        grader_counts[:, index] = np.mean([graders.tp, graders.fp, graders.fn], axis=1)
        model_counts[:, index] = np.mean([model.tp, model.fp, model.fn], axis=1)
    return GraderComparison(cases, within_dice, within_uvd, Overlap(*grader_counts), Overlap(*model_counts))


def _count_pairs(pairs: Iterable[tuple[np.ndarray, np.ndarray]], num_classes: int) -> Overlap:
    """Counts of shape (pair, foreground class), for pairs of masks of one B-scan."""
    counts = [count_overlap(first, second, num_classes) for first, second in pairs]
    return Overlap(*np.concatenate([[each.tp, each.fp, each.fn] for each in counts], axis=1))
