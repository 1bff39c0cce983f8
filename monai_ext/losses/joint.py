"""The joint loss over a labelled source and an unlabelled target."""

from collections.abc import Mapping, Sequence

import torch
from torch import nn


class JointLoss(nn.Module):
    """L = (L_con on source + L_con on target) / 2 + lambda (L_sup + mu L_teacher).

    L_teacher is the supervised loss on target B-scans, against a teacher's labels. A term without inputs is left out.

    Args:
        supervised: takes logits and class indices.
        contrastive: takes what `pairs` holds for one domain; None for training without it.
        supervised_weight: lambda.
        teacher_weight: mu.
    """

    def __init__(
        self,
        *,
        supervised: nn.Module,
        contrastive: nn.Module | None = None,
        supervised_weight: float = 20.0,
        teacher_weight: float = 0.0,
    ) -> None:
        super().__init__()
        self.supervised = supervised
        self.contrastive = contrastive
        self.supervised_weight = supervised_weight
        self.teacher_weight = teacher_weight

    def forward(
        self,
        *,
        source: Sequence[torch.Tensor] | None = None,
        target: Sequence[torch.Tensor] | None = None,
        pairs: Mapping[str, Sequence[torch.Tensor]] | None = None,
    ) -> dict[str, torch.Tensor]:
        """Return the total as `loss`, and each term before its weight.

        Args:
            source: logits and labels.
            target: logits and a teacher's labels.
            pairs: by domain, the projections of both views, followed for SimSiam by their predictions.
        """
        terms, weights = {}, {}
        if source is not None:
            terms["supervised"], weights["supervised"] = self.supervised(*source), self.supervised_weight
        if target is not None:
            terms["teacher"] = self.supervised(*target)
            weights["teacher"] = self.supervised_weight * self.teacher_weight
        if pairs and self.contrastive is not None:
            for domain, pair in pairs.items():
                terms[f"contrastive_{domain}"] = self.contrastive(*pair)
                weights[f"contrastive_{domain}"] = 1 / len(pairs)
        return {"loss": torch.stack([weights[name] * term for name, term in terms.items()]).sum(), **terms}
