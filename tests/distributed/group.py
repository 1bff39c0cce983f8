"""Ranks as real processes, connected by gloo on loopback."""

import os
import socket
import tempfile
from contextlib import ExitStack

from torch import distributed

from tests.resilience.events import Child

LOOPBACK = {"GLOO_SOCKET_IFNAME": next(name for _, name in socket.if_nameindex() if name.startswith("lo"))}


def on_ranks(function, *arguments, ranks=2):
    """What `function` returned or raised on each rank."""
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        children = [Child(_join, f"file://{folder}/store", rank, ranks, function, arguments) for rank in range(ranks)]
        return [child.result() for child in list(map(stack.enter_context, children))]


def _join(address, rank, ranks, function, arguments):
    os.environ.update(LOOPBACK, RANK=str(rank))
    distributed.init_process_group("gloo", address, rank=rank, world_size=ranks)
    return function(*arguments)
