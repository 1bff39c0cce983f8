"""How wrong a model expects its own mask to be."""

import numpy as np
import torch

NEGLIGIBLE = 0.05
"""A pixel that is less likely than this to be wrong counts as right. A band has so many that they would add up."""
SPECK_MM2 = 0.005
"""Doubt about much less than this area is little doubt, even where there is nothing else."""


def count_pixels(probabilities: torch.Tensor) -> tuple[float, float]:
    """From (class, row, column) probabilities, the expected numbers of wrong pixels and of right lesion pixels."""
    unsure_or_lesion = probabilities[:, probabilities[0] < 1 - NEGLIGIBLE]
    best = unsure_or_lesion.amax(0)
    wrong = (1 - best)[best < 1 - NEGLIGIBLE].sum()
    right = best[best > unsure_or_lesion[0]].sum()
    return wrong.item(), right.item()


def expected_dice_loss(wrong_mm2: np.ndarray, right_mm2: np.ndarray) -> np.ndarray:
    """1 - Dice = (FP + FN) / (2 TP + FP + FN), with the areas that the model expects, and a speck for smoothing.

    It is a share, so a large lesion with a sharp outline is less doubtful than a small and faint one.
    """
    return wrong_mm2 / (2 * right_mm2 + wrong_mm2 + SPECK_MM2)
