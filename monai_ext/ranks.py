"""Working as one of several processes. In a single process, everything here is the identity."""

from typing import Any

import torch
from torch import distributed


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def world_size() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def wait_for_all() -> None:
    if world_size() > 1:
        distributed.barrier()


def sum_over_ranks(tensor: torch.Tensor) -> torch.Tensor:
    """The sum of every rank's tensor, with gradients.

    Each rank then computes the same loss, so the gradients add up to `world_size` times the true one, which is what
    DistributedDataParallel divides by.
    """
    return _Sum.apply(tensor) if world_size() > 1 else tensor


def join_ranks(rows: torch.Tensor) -> torch.Tensor:
    """Every rank's rows, in the order of the ranks and with gradients. All ranks have equally many."""
    blocks = [rows if other == rank() else torch.zeros_like(rows) for other in range(world_size())]
    return sum_over_ranks(torch.cat(blocks))


class _Sum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, tensor: torch.Tensor) -> torch.Tensor:
        total = tensor.clone(memory_format=torch.contiguous_format)
        distributed.all_reduce(total)
        return total

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> torch.Tensor:
        return _Sum.apply(gradients[0])
