"""The contrastive losses. Both take the (N, features) projections of two views of N B-scans from one domain."""

import torch
from torch import nn
from torch.nn import functional

from monai_ext.errors import UserError
from monai_ext.ranks import join_ranks


class NTXentLoss(nn.Module):
    """The mean over all 2 N views z of -log(exp(d(z, z+) / tau) / sum over k of exp(d(z, z_k) / tau)).

    d is the cosine and z+ the other view of the same B-scan. As in SimCLR, k runs over every view but z itself, so
    the positive stands in the denominator and the loss is never negative. Negatives come from all ranks.

    Args:
        queue: this many of the latest views of earlier calls are negatives too, without gradient. It then serves one
            domain, and needs the size of a projection as `features`.
    """

    def __init__(self, *, temperature: float = 0.5, queue: int = 0, features: int = 128) -> None:
        super().__init__()
        self.temperature = temperature
        self.register_buffer("queue", torch.zeros(queue, features) if queue else None)
        self.queue: torch.Tensor | None

    def forward(self, first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
        views = _directions(first, second)
        if len(views) < 4:
            raise UserError("NT-Xent needs two B-scans of a domain at least. Raise batch_size and target_batch_size.")
        cosines, partners = _compare(views)
        if self.queue is not None:
            earlier = (views @ self.queue.T).masked_fill(~self.queue.any(1), -torch.inf)
            cosines = torch.cat([cosines, earlier], 1)
            self.queue = torch.cat([views.detach(), self.queue])[: len(self.queue)]
        return functional.cross_entropy(cosines / self.temperature, partners)


class SimSiamLoss(nn.Module):
    """The mean over B-scans and both directions of -d(Q(z'), stopgrad(z'')), d being the cosine."""

    def forward(
        self, first: torch.Tensor, second: torch.Tensor, first_predicted: torch.Tensor, second_predicted: torch.Tensor
    ) -> torch.Tensor:
        predicted = torch.cat([first_predicted, second_predicted]).float()
        return -functional.cosine_similarity(predicted, torch.cat([second, first]).float().detach()).mean()


@torch.no_grad()
def pair_accuracy(first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
    """The share of the 2 N views whose nearest other view, by the cosine, is their partner. Chance is 1 / (2 N - 1)."""
    cosines, partners = _compare(_directions(first, second))
    return (cosines.argmax(1) == partners).float().mean()


def _directions(first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
    """The unit vectors of all ranks' first views, followed by those of the second."""
    return functional.normalize(torch.cat([join_ranks(first.float()), join_ranks(second.float())]), dim=1)


def _compare(views: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The cosine of each view with every other, minus infinity with itself, and the index of each one's partner."""
    index = torch.arange(len(views), device=views.device)
    return (views @ views.T).masked_fill(index[:, None] == index, -torch.inf), index.roll(len(views) // 2)
