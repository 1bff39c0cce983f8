"""The supervised loss."""

import torch
from torch import nn

from monai_ext.classes import IGNORE
from monai_ext.ranks import sum_over_ranks


class LogDiceLoss(nn.Module):
    """The mean over foreground classes of -log((2 sum(y p) + eps) / (sum(y + p) + eps)), plus a cross-entropy.

    The sums run over the graded pixels of the whole batch, on all ranks. For a class that is absent from the batch
    the term is log(1 + sum(p) / eps): zero for an empty prediction, and growing slowly with the false positives.

    Args:
        eps: in pixels.
        cross_entropy: the weight of the mean cross-entropy of the graded pixels. The paper has none.
    """

    def __init__(self, *, eps: float = 1.0, cross_entropy: float = 0.0) -> None:
        super().__init__()
        self.eps = eps
        self.cross_entropy = cross_entropy

    def forward(self, logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        """Take (N, class, H, W) logits and (N, 1, H, W) class indices, `IGNORE` where ungraded."""
        # Softmax over a few channels is several times quicker with each class contiguous.
        log_p = logits.float().contiguous().log_softmax(1)
        graded = labels != IGNORE
        truth = labels == torch.arange(logits.shape[1], device=labels.device).view(1, -1, 1, 1)
        p, y = log_p[:, 1:].exp() * graded, truth[:, 1:]
        sums = torch.stack([(p * y).sum((0, 2, 3)), p.sum((0, 2, 3)) + y.sum((0, 2, 3))])
        overlap, total = sum_over_ranks(sums)
        loss = -torch.log((2 * overlap + self.eps) / (total + self.eps)).mean()
        if self.cross_entropy:
            likelihood, pixels = sum_over_ranks(torch.stack([(log_p * truth).sum(), graded.sum()]))
            loss = loss - self.cross_entropy * likelihood / pixels.clamp(min=1)
        return loss
