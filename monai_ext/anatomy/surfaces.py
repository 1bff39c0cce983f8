"""The retina's two surfaces, from a network's probabilities of the vitreous and the choroid."""

from dataclasses import dataclass

import numpy as np
import torch

REACH = 3
"""The rows to either side of a surface whose probabilities place it within its pixel."""
FLUID_AS_VITREOUS = 0.42
"""With 0.5, fluid would be no evidence at all for lying within the retina; with 0, as much as tissue is."""


@dataclass(frozen=True)
class Surfaces:
    """Depths as (A-scan, B-scan) float32, in voxels from the upper edge of depth 0, and NaN where unknown.

    Attributes:
        ilm: the inner limiting membrane.
        bruch: Bruch's membrane, which never lies above `ilm`.
    """

    ilm: np.ndarray
    bruch: np.ndarray


def find_surfaces(
    vitreous: torch.Tensor, choroid: torch.Tensor, fluid: torch.Tensor | float = 0.0
) -> tuple[torch.Tensor, torch.Tensor]:
    """The inner limiting membrane and Bruch's membrane of (..., row, column) probabilities, as (..., column) rows.

    Each is the cut through a column that leaves the least probability on its wrong side, so a stray patch in the
    vitreous or the choroid does not move it. The retina begins with tissue: `fluid` looks like the vitreous, so
    it hardly speaks against a cut below it, and a pool without a roof ends up outside.
    """
    bruch = _best_cut(1 - choroid)
    return torch.minimum(_best_cut(vitreous, FLUID_AS_VITREOUS * fluid), bruch), bruch


def _best_cut(above: torch.Tensor, perhaps_above: torch.Tensor | float | None = None) -> torch.Tensor:
    """The row that parts each column best, given the probability that a pixel lies above it.

    `perhaps_above` adds to that in choosing the cut, but not in placing it within its pixel.
    """
    rows = above.shape[-2]
    gain = torch.nn.functional.pad((above - 0.5).cumsum(-2), (0, 0, 1, 0))
    evidence = gain
    if perhaps_above is not None:
        evidence = torch.nn.functional.pad((above + perhaps_above - 0.5).cumsum(-2), (0, 0, 1, 0))
    cut = evidence.max(-2, keepdim=True).indices
    first, last = (cut - REACH).clamp(min=0), (cut + REACH).clamp(max=rows)
    return (gain.gather(-2, last) - gain.gather(-2, first) + (first + last) / 2).squeeze(-2)


def clear_outside(mask: np.ndarray, ilm: np.ndarray, bruch: np.ndarray) -> None:
    """Zero what lies outside the retina in a (depth, A-scan) mask. An unknown surface clears nothing."""
    marked = np.flatnonzero(mask.max(axis=1))
    if len(marked):
        rows = slice(marked[0], marked[-1] + 1)
        centres = np.arange(rows.start, rows.stop, dtype=np.float32)[:, None] + 0.5
        mask[rows][(centres < ilm) | (centres > bruch)] = 0
