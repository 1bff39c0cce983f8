"""The learning rate over a run."""

import torch
from monai.optimizers import WarmupCosineSchedule


class CosinePhases(WarmupCosineSchedule):
    """MONAI's warm-up and cosine decay, once over the pretraining and once more, whole, over the steps after it.

    Args:
        t_total: the steps of both phases.
        pretrain_share: the share of them in the first, as the trainer has it. With 0 there is one phase.
    """

    def __init__(
        self,
        optimizer: torch.optim.Optimizer,
        *,
        warmup_steps: int,
        t_total: int,
        warmup_multiplier: float = 0.0,
        pretrain_share: float = 0.0,
    ) -> None:
        self.pretrain_steps = round(pretrain_share * t_total)
        self.later_steps = t_total - self.pretrain_steps
        super().__init__(optimizer, warmup_steps, t_total, warmup_multiplier=warmup_multiplier)

    def lr_lambda(self, step: int) -> float:
        pretraining = step < self.pretrain_steps
        self.t_total = self.pretrain_steps if pretraining else self.later_steps
        return float(super().lr_lambda(step if pretraining else step - self.pretrain_steps))
