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
    """

    def __init__(self, *, temperature: float = 0.5) -> None:
        super().__init__()
        self.temperature = temperature

    def forward(self, first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
        views = functional.normalize(torch.cat([join_ranks(first.float()), join_ranks(second.float())]), dim=1)
        if len(views) < 4:
            raise UserError("NT-Xent needs two B-scans of a domain at least. Raise batch_size and target_batch_size.")
        index = torch.arange(len(views), device=views.device)
        similarity = (views @ views.T / self.temperature).masked_fill(index[:, None] == index, -torch.inf)
        return functional.cross_entropy(similarity, index.roll(len(views) // 2))


class SimSiamLoss(nn.Module):
    """The mean over B-scans and both directions of -d(Q(z'), stopgrad(z'')), d being the cosine."""

    def forward(
        self, first: torch.Tensor, second: torch.Tensor, first_predicted: torch.Tensor, second_predicted: torch.Tensor
    ) -> torch.Tensor:
        predicted = torch.cat([first_predicted, second_predicted]).float()
        return -functional.cosine_similarity(predicted, torch.cat([second, first]).float().detach()).mean()
