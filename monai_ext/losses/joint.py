"""The sum of a run's loss terms."""

from collections.abc import Collection, Mapping

import torch
from torch import nn

from monai_ext.losses.terms import ContrastiveTerm, Needs, Results, SegmentationTerm, Term


class WeightedSum(nn.Module):
    """The sum of each term times its weight.

    Args:
        terms: by the name under which each is recorded.
    """

    def __init__(self, *, terms: Mapping[str, Term]) -> None:
        super().__init__()
        self.terms = dict(terms)
        self.registered = nn.ModuleList(terms.values())

    def needs(self, parts: Collection[str]) -> dict[str, Needs]:
        """By name, what each term needs that has something to do when a batch has these parts."""
        asked = {name: term.needs(parts) for name, term in self.terms.items() if term.weight > 0}
        return {name: needs for name, needs in asked.items() if needs is not None}

    def forward(self, results: Results, names: Collection[str]) -> dict[str, torch.Tensor]:
        """The sum of the terms with these names as `loss`, each of them before its weight, and their scores."""
        recorded: dict[str, torch.Tensor] = {}
        weighted = []
        for name in names:
            term = self.terms[name]
            value = term(results)
            values = {name: value}
            if isinstance(value, dict):
                values = {f"{name}_{key}": part for key, part in value.items()}
            recorded |= values | term.scores(results)
            weighted += [term.weight / len(values) * part for part in values.values()]
        return {"loss": torch.stack(weighted).sum(), **recorded}


class JointLoss(WeightedSum):
    """The paper's loss, ready made: L = (L_con on source + L_con on target) / 2 + lambda (L_sup + mu L_teacher).

    L_teacher is the supervised loss on target B-scans, against a teacher's labels. The paper has none.

    Args:
        supervised: takes logits and class indices.
        contrastive: takes the projections of two views; None for training without it.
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
        terms = {
            "supervised": SegmentationTerm(view="image", loss=supervised, weight=supervised_weight),
            "teacher": SegmentationTerm(view="target", loss=supervised, weight=supervised_weight * teacher_weight),
            "contrastive": ContrastiveTerm(loss=contrastive),
        }
        super().__init__(terms=terms)
