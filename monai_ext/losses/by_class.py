"""A contrastive loss on the decoder's features, by class."""

from collections.abc import Collection, Sequence

import torch
from torch.nn import functional

from monai_ext.classes import IGNORE
from monai_ext.losses.terms import Needs, Results, Term
from monai_ext.ranks import sum_over_ranks


class ClassContrastTerm(Term):
    """Draws the decoder's features in labelled and in target views to the labelled views' mean of their class.

    A position with features f and class c costs -log(exp(d(f, m_c) / tau) / sum over k of exp(d(f, m_k) / tau)). d is
    the cosine, and m_k the mean direction of class k in the labelled views, without gradient. In each part of the
    batch, the classes that occur count equally. The target's classes are the teacher's.

    Args:
        view: the labelled part of the batch, `image` or `simulated`.
        outputs: the network's output for each label value of that part, where they differ.
    """

    def __init__(
        self, *, view: str, weight: float = 1.0, temperature: float = 0.1, outputs: Sequence[int] | None = None
    ) -> None:
        super().__init__(weight=weight)
        self.view = view
        self.temperature = temperature
        output_of = torch.arange(IGNORE + 1)
        if outputs is not None:
            output_of[: len(outputs)] = torch.tensor(outputs)
        self.register_buffer("output_of", output_of, persistent=False)
        self.output_of: torch.Tensor

    def needs(self, parts: Collection[str]) -> Needs | None:
        views = [self.view, "target"]
        return Needs(labels=views, features=views) if all(view in parts for view in views) else None

    def forward(self, results: Results) -> dict[str, torch.Tensor]:
        source = _positions(results, self.view, self.output_of[results.labels[self.view].long()])
        target = _positions(results, "target", results.labels["target"])
        directions, members = source
        means = functional.normalize(sum_over_ranks(members.T @ directions.detach()), dim=1)
        known = sum_over_ranks(members.sum(0)) > 0
        return {"source": self._cost(*source, means, known), "target": self._cost(*target, means, known)}

    def _cost(
        self, directions: torch.Tensor, members: torch.Tensor, means: torch.Tensor, known: torch.Tensor
    ) -> torch.Tensor:
        similarity = (means @ directions.T / self.temperature).masked_fill(~known[:, None], torch.finfo().min / 2)
        costs = -similarity.log_softmax(0).masked_fill(~known[:, None], 0)
        sums, sizes = sum_over_ranks(torch.stack([(costs * members.T).sum(1), members.sum(0) * known]))
        return (sums / sizes.clamp(min=1)).sum() / (sizes > 0).sum().clamp(min=1)


def _positions(results: Results, view: str, labels: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The (position, channel) unit features of a view, and as (position, output) the 1 of each one's class."""
    features, outputs = results.features[view].float(), results.logits[view].shape[1]
    classes = functional.interpolate(labels.float(), features.shape[2:]).reshape(-1, 1)
    members = classes == torch.arange(outputs, device=labels.device)
    return functional.normalize(features.movedim(1, -1).flatten(0, 2), dim=1), members.float()
