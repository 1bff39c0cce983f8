"""Choosing the device, the precision and the memory settings that suit this machine."""

import atexit
import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

import torch
from torch import distributed

from monai_ext.errors import UserError

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # from glibc's malloc.h
PATIENCE = timedelta(days=7)
"""How long a rank waits for the others, whose share of the scans may take hours longer. One that dies ends the wait."""


def set_up_device(name: str = "auto") -> torch.device:
    """The device of this name. "cuda" is this rank's own GPU, and so is "auto" if there is one."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cuda" and "LOCAL_RANK" in os.environ:
        name = f"cuda:{os.environ['LOCAL_RANK']}"
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError) as error:
        raise UserError(f"device {name!r} is not available here. Use auto, cpu or one such as cuda:0.") from error


def keep_freed_memory() -> None:
    """Make glibc keep what this process frees, from now on. It is for a process of our own, not a caller's.

    Each step frees and allocates the same large tensors, and keeping that memory saves faulting it in again.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_MAX, 0)
        libc.mallopt(M_TRIM_THRESHOLD, 2**31 - 1)


def join_process_group(device: torch.device) -> None:
    """Under torchrun, connect to the other ranks."""
    if "RANK" in os.environ and not distributed.is_initialized():
        if device.type == "cuda":
            torch.cuda.set_device(device)
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=PATIENCE)
        atexit.register(distributed.destroy_process_group)


@contextmanager
def autocast(device: torch.device, precision: str = "auto") -> Iterator[None]:
    """Mixed precision for "bfloat16", and for "auto" where the hardware has instructions for it."""
    wanted = precision == "bfloat16" or (precision == "auto" and _has_bfloat16(device))
    with kernels(device, precision), torch.autocast(device.type, torch.bfloat16, enabled=wanted):
        yield


@contextmanager
def kernels(device: torch.device, precision: str, *, search: bool = False) -> Iterator[None]:
    """Choose a GPU's convolutions. "float32" forbids TF32, which PyTorch allows and which has 10 bits of mantissa.

    Args:
        search: try out which kernels are quickest. It pays for inputs that keep their size.
    """
    if device.type != "cuda":
        yield
        return
    search = search or torch.backends.cudnn.benchmark
    with torch.backends.cudnn.flags(enabled=True, benchmark=search, allow_tf32=precision != "float32"):
        yield


def _has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
