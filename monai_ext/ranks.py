"""Working as one of several processes. In a single process, everything here is the identity."""

from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import distributed, nn

from monai_ext.errors import UserError

Result = TypeVar("Result")


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def world_size() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def wait_for_all() -> None:
    if world_size() > 1:
        distributed.barrier()


def from_first_rank(work: Callable[[], Result]) -> Result:
    """Do `work` on the first rank alone. Every rank gets its result, or raises its `UserError`."""
    if world_size() == 1:
        return work()
    outcome: list[Any] = [None]
    if not rank():
        try:
            outcome[0] = work()
        except UserError as error:
            outcome[0] = error
    distributed.broadcast_object_list(outcome)
    if isinstance(outcome[0], UserError):
        raise outcome[0]
    return outcome[0]


def average_buffers(network: nn.Module) -> None:
    """Give every rank the mean of all ranks' floating-point buffers, such as batch norm's running statistics."""
    if world_size() > 1 and (buffers := [buffer for buffer in network.buffers() if buffer.is_floating_point()]):
        means = sum_over_ranks(torch.cat([buffer.flatten() for buffer in buffers])) / world_size()
        for buffer, mean in zip(buffers, means.split([buffer.numel() for buffer in buffers]), strict=True):
            buffer.copy_(mean.view_as(buffer))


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
