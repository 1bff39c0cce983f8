"""The terms of a training loss. Each says what it needs of a step, and the trainer computes that and no more.

A batch has up to three parts: `image` (labelled), `target` (unlabelled) and `simulated`. Each is a view, and so is its
second view, such as `image_pair`.
"""

from abc import abstractmethod
from collections.abc import Collection, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field

import torch
from torch import nn
from torch.nn import functional

from monai_ext.classes import IGNORE
from monai_ext.errors import UserError
from monai_ext.losses.contrastive import SimSiamLoss, pair_accuracy

NEVER = -1e4
"""A logit whose probability is 0, and which is still a finite number."""


@dataclass(frozen=True)
class Needs:
    """The views of which a term reads each field of `Results`. Two are joined by `|`."""

    labels: Collection[str] = ()
    logits: Collection[str] = ()
    features: Collection[str] = ()
    projections: Collection[str] = ()

    def __or__(self, other: "Needs") -> "Needs":
        return Needs(**{name: {*views, *getattr(other, name)} for name, views in vars(self).items()})


@dataclass(frozen=True)
class Results:
    """What a step has computed, each by the name of its view.

    Attributes:
        labels: (N, 1, H, W) indices. Those of `target` are the teacher's.
        graded: (N, class), whether a label marks that class, where not every label marks every output.
        logits: (N, output, H, W).
        features: (N, channel, h, w), the decoder's last.
        projections: (N, features), by the projection head.
        predictions: (N, features), by SimSiam's predictor, of the views that have projections.
    """

    labels: Mapping[str, torch.Tensor] = field(default_factory=dict)
    graded: Mapping[str, torch.Tensor] = field(default_factory=dict)
    logits: Mapping[str, torch.Tensor] = field(default_factory=dict)
    features: Mapping[str, torch.Tensor] = field(default_factory=dict)
    projections: Mapping[str, torch.Tensor] = field(default_factory=dict)
    predictions: Mapping[str, torch.Tensor] = field(default_factory=dict)


class Term(nn.Module):
    """The base of a loss term. Its buffers, such as a queue of negatives, are part of a checkpoint.

    Args:
        weight: its factor in the sum. With 0 the term is not computed.
    """

    def __init__(self, *, weight: float = 1.0) -> None:
        super().__init__()
        self.weight = weight

    @abstractmethod
    def needs(self, parts: Collection[str]) -> Needs | None:
        """What it reads when a batch has these parts; None if it then has nothing to do."""

    @abstractmethod
    def forward(self, results: Results) -> torch.Tensor | dict[str, torch.Tensor]:
        """Its value, or several by name, which are recorded apart and count by their mean."""

    def scores(self, results: Results) -> dict[str, torch.Tensor]:
        """Shares from 0 to 1 that are recorded beside its value, and not trained on. Their names hold `accuracy`."""
        return {}

    def check(self, network: nn.Module) -> None:
        """Raise a `UserError` if it cannot train this `SegCLRNet`."""


class SegmentationTerm(Term):
    """A loss between the logits and the labels of one part of the batch.

    Where a label grades only some outputs, its background stands for all the others; see `merge_ungraded`.

    Args:
        view: `image`, `simulated`, or `target`, whose labels are the teacher's.
        loss: takes logits and indices.
        outputs: the network's output for each label value, where the labels know only some. The others then take no
            part, so that a user's own class may cover what these labels call by another name.
    """

    def __init__(
        self, *, view: str, loss: nn.Module, weight: float = 1.0, outputs: Sequence[int] | None = None
    ) -> None:
        super().__init__(weight=weight)
        self.view = view
        self.loss = loss
        self.register_buffer("outputs", None if outputs is None else torch.tensor(outputs), persistent=False)
        self.outputs: torch.Tensor | None

    def needs(self, parts: Collection[str]) -> Needs | None:
        return Needs(labels=[self.view], logits=[self.view]) if self.view in parts else None

    def forward(self, results: Results) -> torch.Tensor:
        logits, labels = results.logits[self.view], results.labels[self.view]
        if self.outputs is not None:
            logits = logits.index_select(1, self.outputs)
        if self.view in results.graded:
            logits, labels = merge_ungraded(logits, labels, results.graded[self.view])
        return self.loss(logits, labels)


class ContrastiveTerm(Term):
    """A loss between the projections of two views of the same B-scans, in each domain by itself.

    Args:
        loss: takes both views' projections, followed for SimSiam by their predictions. With None there is no term.
            One with buffers, such as a queue of negatives, is copied for each part.
        domains: the parts of the batch to contrast, by the name under which each is recorded.
    """

    def __init__(
        self, *, loss: nn.Module | None, weight: float = 1.0, domains: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(weight=0.0 if loss is None else weight)
        self.domains = domains or {"source": "image", "target": "target"}
        self.loss = loss
        self.copies = nn.ModuleDict()
        if isinstance(loss, nn.Module) and list(loss.buffers()):
            self.copies.update({domain: deepcopy(loss) for domain in self.domains})

    def needs(self, parts: Collection[str]) -> Needs | None:
        views = [view for part in self.domains.values() if part in parts for view in (part, f"{part}_pair")]
        return Needs(projections=views) if views else None

    def forward(self, results: Results) -> dict[str, torch.Tensor]:
        assert self.loss is not None
        kinds = [vectors for vectors in (results.projections, results.predictions) if vectors]
        values = {}
        for domain, views in self._pairs(results).items():
            loss = self.copies[domain] if self.copies else self.loss
            values[domain] = loss(*(vectors[view] for vectors in kinds for view in views))
        return values

    def scores(self, results: Results) -> dict[str, torch.Tensor]:
        return {
            f"pair_accuracy_{domain}": pair_accuracy(results.projections[first], results.projections[second])
            for domain, (first, second) in self._pairs(results).items()
        }

    def _pairs(self, results: Results) -> dict[str, tuple[str, str]]:
        """The names of both views, for each domain that the step has."""
        pairs = {domain: (part, f"{part}_pair") for domain, part in self.domains.items()}
        return {domain: views for domain, views in pairs.items() if views[1] in results.projections}

    def check(self, network: nn.Module) -> None:
        if self.loss is not None and network.head is None:
            raise UserError("A contrastive loss needs a projection head. Set head, for instance to @heads::c_ch.")
        if isinstance(self.loss, SimSiamLoss) != (network.predictor is not None):
            raise UserError("SimSiam's loss needs a predictor, and no other loss takes one. Set both or neither.")


def merge_ungraded(
    logits: torch.Tensor, labels: torch.Tensor, graded: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    """Logits and labels of the classes alone, with the probability of all that is not graded added to the background.

    Any loss on them is a marginal loss: it does not care which of the ungraded outputs a background pixel gets.

    Args:
        logits: (N, output, H, W); the classes are the first outputs.
        labels: (N, 1, H, W) class indices.
        graded: (N, class), whether each label marks that class. It is False for the background.
    """
    logits, classes = logits.float().contiguous(), graded.shape[1]
    marked = functional.pad(graded, (0, logits.shape[1] - classes))[:, :, None, None]
    background = logits.masked_fill(marked, NEVER).logsumexp(1, keepdim=True)
    foreground = logits[:, 1:classes].masked_fill(~marked[:, 1:classes], NEVER)
    # An augmentation may have drawn a class into a label that does not grade it.
    indices = torch.arange(classes, device=labels.device)[:, None, None]
    kept = ((labels == indices) & marked[:, :classes]).any(1, keepdim=True) | (labels == IGNORE)
    return torch.cat([background, foreground], 1), labels.masked_fill(~kept, 0)
