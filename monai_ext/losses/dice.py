"""The supervised loss."""

import torch
from torch import nn

from monai_ext.classes import IGNORE
from monai_ext.ranks import join_ranks, sum_over_ranks

SPECK_PIXELS = 30
"""A lesion of this size counts half in the term `where_present`, and a smaller one less: its Dice is mostly chance."""


class LogDiceLoss(nn.Module):
    """The mean over foreground classes of -log((2 sum(y p) + eps) / (sum(y + p) + eps)), plus a cross-entropy.

    The sums run over the graded pixels of the whole batch, on all ranks. For a class that is absent from the batch
    the term is log(1 + sum(p) / eps): zero for an empty prediction, and growing slowly with the false positives.

    Args:
        eps: in pixels.
        per_image: take the ratio in each image, and the logarithm of their mean. An eye with a few small cysts then
            counts as much as a flooded one; it wants an `eps` of some tens of pixels.
        where_present: the weight of a second term, with the ratio taken in each image that holds the class. Small
            lesions then count as much as large ones, and a rare class gains nothing by vanishing.
        cross_entropy: the weight of the mean cross-entropy of the graded pixels. The paper has none.
    """

    def __init__(
        self, *, eps: float = 1.0, per_image: bool = False, where_present: float = 0.0, cross_entropy: float = 0.0
    ) -> None:
        super().__init__()
        self.eps = eps
        self.per_image = per_image
        self.where_present = where_present
        self.cross_entropy = cross_entropy

    def forward(self, logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        """Take (N, class, H, W) logits and (N, 1, H, W) class indices, `IGNORE` where ungraded."""
        # Softmax over a few channels is several times quicker with each class contiguous.
        log_p = logits.float().contiguous().log_softmax(1)
        graded = labels != IGNORE
        truth = labels == torch.arange(logits.shape[1], device=labels.device).view(1, -1, 1, 1)
        p, y = log_p[:, 1:].exp() * graded, truth[:, 1:]
        sums = join_ranks(torch.stack([(p * y).sum((2, 3)), p.sum((2, 3)) + y.sum((2, 3))], 1))
        overlap, total = (sums if self.per_image else sums.sum(0, keepdim=True)).unbind(1)
        loss = -((2 * overlap + self.eps) / (total + self.eps)).mean(0).log().mean()
        if self.where_present:
            sizes = join_ranks(y.sum((2, 3)))
            loss = loss + self.where_present * _log_dice_where_present(sums[:, 0], sums[:, 1], sizes)
        if self.cross_entropy:
            likelihood, pixels = sum_over_ranks(torch.stack([(log_p * truth).sum(), graded.sum()]))
            loss = loss - self.cross_entropy * likelihood / pixels.clamp(min=1)
        return loss


def _log_dice_where_present(overlap: torch.Tensor, total: torch.Tensor, size: torch.Tensor) -> torch.Tensor:
    """From (image, class) sums. The tenth of a perfect image in each mean gives an absent class a loss of 0."""
    weight = size / (size + SPECK_PIXELS)
    dice = (2 * overlap + 1) / (total + 1)
    return -(((weight * dice).sum(0) + 0.1) / (weight.sum(0) + 0.1)).log().mean()
