"""An optimizer that learns from random weights in fewer steps than Adam."""

from collections.abc import Iterable

import torch

NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
"""The coefficients of an odd polynomial that, applied five times, takes all of (0, 1] to about 1."""


def orthogonalise(matrix: torch.Tensor) -> torch.Tensor:
    """The matrix with the same singular vectors, and singular values of about 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalise(matrix.T).T
    linear, cubic, quintic = NEWTON_SCHULZ
    matrix = matrix / matrix.norm().clamp(min=1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear)
    return matrix


class Muon(torch.optim.AdamW):
    """Muon (Jordan et al., 2024) for convolution kernels, and AdamW for all other parameters.

    A kernel moves along its orthogonalised Nesterov momentum, scaled to the size of a typical step of AdamW, so that
    one learning rate serves both. PyTorch's own Muon takes no kernels, and computes in bfloat16 on any processor.
    """

    def __init__(
        self, params: Iterable[torch.nn.Parameter], *, lr: float, weight_decay: float = 0.0, momentum: float = 0.95
    ) -> None:
        super().__init__(params, lr=lr, weight_decay=weight_decay, fused=True)
        self.momentum = momentum

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for kernel in group["params"]:
                if kernel.grad is not None and kernel.ndim == 4 and min(kernel.shape[1:]) > 1:
                    self._move(kernel, group["lr"], group["weight_decay"])
                    kernel.grad = None  # so that AdamW passes it over
        super().step()

    def _move(self, kernel: torch.Tensor, lr: float, weight_decay: float) -> None:
        assert kernel.grad is not None
        state = self.state[kernel]
        if not state:
            state.update(step=torch.zeros(()), momentum=torch.zeros_like(kernel))
        mean = state["momentum"].lerp_(kernel.grad, 1 - self.momentum)
        direction = orthogonalise(kernel.grad.lerp(mean, self.momentum).flatten(1))
        kernel.mul_(1 - lr * weight_decay)
        kernel.sub_(direction.reshape(kernel.shape), alpha=lr * 0.2 * max(direction.shape) ** 0.5)
